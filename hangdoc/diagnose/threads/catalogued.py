"""The catalogue of bystanders: the idle threads and helper processes of libraries. See docs/bystanders.md."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from hangdoc.diagnose.threads.labels import CutOff
from hangdoc.diagnose.threads.rules import Traits, meets, traits_of
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.formats.patterns import FORKS
from hangdoc.libraries.known import libraries
from hangdoc.libraries.schema import IdleState
from hangdoc.libraries.source_files import is_users_file
from hangdoc.model.snapshot import Process, Thread


class Listed(NamedTuple):
    library: str
    state: IdleState
    users: bool
    """Whether the user supplied it, so that its patterns get a deadline."""


@cache
def built_in() -> tuple[Listed, ...]:
    return tuple(Listed(each.library, state, False) for each in libraries() for state in each.bystanders)


def is_in_library(stack: Stack, library: str) -> bool:
    """Return whether the library's Python code is on the stack, with none of the user's inside it."""
    files = (frame.file or "" for frame in stack.inside if frame.kind == "python")
    folders = [f"/{name}/" for name in (library, *(fork for fork in FORKS if FORKS[fork] == library))]
    return any(file.endswith(f"/{library}.py") or any(folder in file for folder in folders) for file in files)


class Listing:
    """Finds the entry, if any, for each thread of one snapshot."""

    def __init__(self, stacks: Stacks, entries: Sequence[Listed]) -> None:
        self._stacks, self._entries = stacks, entries
        self._known: dict[Traits, Listed | None] = {}

    def of(self, process: Process, thread: Thread, stack: Stack) -> Listed | None:
        if stack.site and stack.site.kind == "python" and is_users_file(stack.site.file or ""):
            return None
        traits = traits_of(process, thread, stack)
        # A paste may not show the wait, and in a live job a wait that is unknown spares the job anyway.
        if traits.wait == "unknown":
            traits = traits._replace(wait=None)
        if traits not in self._known:
            self._known[traits] = next((entry for entry in self._entries if self._covers(entry, traits)), None)
        return self._known[traits]

    def _covers(self, entry: Listed, traits: Traits) -> bool:
        stack = traits.stack
        if entry.state.wakes == "its clients" and stack.users:
            return False
        if stack.has_python and not is_in_library(stack, entry.library):
            return False
        try:
            return meets(entry.state, traits, self._stacks, entry.users)
        except CutOff:
            return False
