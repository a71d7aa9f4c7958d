"""Find what each thread is for, by the `roles` in the libraries' files."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hangdoc.diagnose.threads.rules import Traits, meets, stacks_meeting, traits_of
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.libraries.known import libraries
from hangdoc.libraries.schema import Role as Role
from hangdoc.libraries.schema import Rule
from hangdoc.model.snapshot import Process, Thread

NEVER_THE_USERS: tuple[Role, ...] = ("runtime", "futile-timeout")
"""These roles set a thread's timers aside, so no thread has them while it is in the user's code."""
NOT_INHERITED: tuple[Role, ...] = ("request", "call", "stream", "test")
"""A worker that a handler has forked has that handler's frames, but not its request."""


class Knowledge(NamedTuple):
    plumbing: list[str]
    roles: list[tuple[Role, Rule]]


@cache
def knowledge() -> Knowledge:
    """Return the plumbing and the roles of all the libraries together."""
    return Knowledge(
        [pattern for library in libraries() for pattern in library.plumbing],
        [(role, rule) for library in libraries() for role, rules in library.roles.items() for rule in rules],
    )


class Roles:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._by_stack: dict[Stack, list[tuple[Role, Rule]]] = {}
        self._by_name: list[tuple[Role, Rule]] = []
        self._known: dict[Traits, frozenset[Role]] = {}
        for role, rule in knowledge().roles:
            if rule.frame_patterns():
                for stack in stacks_meeting(rule, stacks):
                    self._by_stack.setdefault(stack, []).append((role, rule))
            else:
                self._by_name.append((role, rule))

    def of(self, process: Process, thread: Thread, stack: Stack) -> frozenset[Role]:
        traits = traits_of(process, thread, stack)
        if traits.program and thread.tid != process.pid:
            traits = traits._replace(program="")  # A program's role is its main thread's alone.
        if traits not in self._known:
            self._known[traits] = frozenset(self._matching(traits))
        return self._known[traits]

    def _matching(self, traits: Traits) -> Iterator[Role]:
        stack = traits.stack
        for role, rule in (*self._by_stack.get(stack, ()), *(self._by_name if traits.name or traits.program else ())):
            is_users = role in NEVER_THE_USERS and stack.site in stack.users[:1]
            if role in NOT_INHERITED and rule.frames and stack not in self._stacks.having("own", rule.frames):
                continue
            if not is_users and meets(rule, traits, self._stacks):
                yield role
