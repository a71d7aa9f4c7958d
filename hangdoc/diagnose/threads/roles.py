"""What a thread is for, from `roles.yaml`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.formats.patterns import built_in
from hangdoc.formats.yaml_file import load_own
from hangdoc.model.snapshot import Process, Thread, WaitKind

Role = Literal[
    "housekeeping",
    "abandoned",
    "runtime",
    "messenger",
    "futile-timeout",
    "by-design",
    "collective",
    "device-events",
    "device-call",
    "rendezvous",
    "framework",
    "launcher",
    "awaits-result",
    "task",
    "event-wait",
    "event-loop",
    "alarm",
    "deadline",
    "teardown",
    "worker",
    "shell",
    "kernel",
    "request",
    "loses-workers",
    "tends-workers",
    "task-in-pool",
    "task-awaits-tasks",
    "overdue",
    "exiting",
    "past-python",
]
NEVER_THE_USERS: tuple[Role, ...] = ("runtime", "futile-timeout")
"""These roles set a thread's timers aside, so no thread has them while it is in the user's code."""


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    frames: str | None = None
    at: str | None = None
    calls: str | None = None
    name: str | None = None
    program: str | None = None
    wait: tuple[WaitKind, ...] = ()


class Knowledge(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    plumbing: tuple[str, ...]
    roles: dict[Role, tuple[Rule, ...]]


@cache
def knowledge() -> Knowledge:
    return msgspec.convert(load_own(Path(__file__).with_name("roles.yaml")), Knowledge)


class Roles:
    def __init__(self, stacks: Stacks) -> None:
        self._by_stack: dict[Stack, list[tuple[Role, Rule]]] = {}
        self._by_name: list[tuple[Role, Rule]] = []
        self._known: dict[tuple[object, ...], frozenset[Role]] = {}
        for role, rules in knowledge().roles.items():
            for rule in rules:
                parts = (("frames", rule.frames), ("at", rule.at), ("calls", rule.calls))
                if found := [stacks.having(part, pattern) for part, pattern in parts if pattern]:
                    for stack in set.intersection(*found):
                        self._by_stack.setdefault(stack, []).append((role, rule))
                else:
                    self._by_name.append((role, rule))

    def of(self, process: Process, thread: Thread, stack: Stack) -> frozenset[Role]:
        # A thread inherits its creator's name, so one that runs Python is never judged by it.
        name = "" if stack.has_python or thread.tid == process.pid else thread.name
        program = process.name if thread.tid == process.pid and not process.python else ""
        key = (stack, name, program, thread.wait.kind)
        if key not in self._known:
            self._known[key] = frozenset(self._matching(*key))
        return self._known[key]

    def _matching(self, stack: Stack, name: str, program: str, wait: WaitKind) -> Iterator[Role]:
        for role, rule in (*self._by_stack.get(stack, ()), *(self._by_name if name or program else ())):
            named = all(built_in(p).search(text) for p, text in ((rule.name, name), (rule.program, program)) if p)
            is_users = role in NEVER_THE_USERS and stack.site in stack.users[:1]
            if named and not is_users and (not rule.wait or wait in rule.wait):
                yield role
