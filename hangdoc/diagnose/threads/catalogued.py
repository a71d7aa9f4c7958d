"""The catalogue of bystanders: the idle threads and helper processes of libraries. See docs/bystanders.md."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from hangdoc.diagnose.matching.signature import ExampleThread, Name, Part, Pattern, Text
from hangdoc.diagnose.threads.labels import CutOff, Labels
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.formats.yaml_file import load_own
from hangdoc.libraries.source_files import is_users_file
from hangdoc.model.snapshot import Process, Thread, WaitKind

BUILT_IN = Path(__file__).parents[2] / "bystanders"


class Sample(ExampleThread, frozen=True):
    """A thread as an example gives it."""

    name: str = ""
    program: str = ""


class IdleState(Part, frozen=True, kw_only=True):
    id: Name
    idle: Text
    """What the thread does in this state, as words that can follow its name."""
    wakes: Literal["anything", "native waits", "its library", "its clients", "nothing"]
    """Whose waits it could end, once something else has woken it."""
    at: Pattern | None = None
    calls: Pattern | None = None
    frames: Pattern | None = None
    started_in: Pattern | None = None
    name: Pattern | None = None
    program: Pattern | None = None
    wait: tuple[WaitKind, ...] = ()
    timed: bool | None = None
    example: Sample
    counter_example: Sample

    def patterns(self) -> list[tuple[str, str]]:
        given = {"at": self.at, "calls": self.calls, "frames": self.frames, "started_in": self.started_in}
        given |= {"name": self.name, "program": self.program}
        return [(part, pattern) for part, pattern in given.items() if pattern]


class BystanderFile(Part, frozen=True):
    format: int
    library: Pattern
    bystanders: tuple[IdleState, ...]


class Listed(NamedTuple):
    library: str
    state: IdleState
    users: bool
    """Whether the user supplied it, so that its patterns get a deadline."""


@cache
def built_in() -> tuple[Listed, ...]:
    files = (msgspec.convert(load_own(path), BystanderFile) for path in sorted(BUILT_IN.glob("*.yaml")))
    return tuple(Listed(file.library, state, False) for file in files for state in file.bystanders)


def is_in_library(stack: Stack, library: str) -> bool:
    """Return whether the library's Python code is on the stack, with none of the user's inside it."""
    files = (frame.file or "" for frame in stack.inside if frame.kind == "python")
    return any(f"/{library}/" in file or file.endswith(f"/{library}.py") for file in files)


class Listing:
    """Finds the entry, if any, for each thread of one snapshot."""

    def __init__(self, stacks: Stacks, entries: Sequence[Listed]) -> None:
        self._stacks, self._entries = stacks, entries
        self._having: dict[tuple[str, str], set[Stack]] = {}
        self._known: dict[tuple[object, ...], Listed | None] = {}

    def of(self, process: Process, thread: Thread, stack: Stack) -> Listed | None:
        if stack.site and stack.site.kind == "python" and is_users_file(stack.site.file or ""):
            return None
        # A thread inherits its creator's name, so one that runs Python is never judged by it.
        name = "" if stack.has_python or thread.tid == process.pid else thread.name
        key = (stack, name, "" if process.python else process.name, thread.wait.kind, thread.wait.timed)
        if key not in self._known:
            self._known[key] = next((e for e in self._entries if self._covers(e, *key)), None)
        return self._known[key]

    def _covers(self, entry: Listed, stack: Stack, name: str, program: str, wait: WaitKind, timed: bool) -> bool:
        state = entry.state
        # A paste may not show the wait, and in a live job a wait that is unknown spares the job anyway.
        if wait != "unknown" and ((state.wait and wait not in state.wait) or state.timed not in (None, timed)):
            return False
        if state.wakes == "its clients" and stack.users:
            return False
        if stack.has_python and not is_in_library(stack, entry.library):
            return False
        first = stack.labels[stack.telling[-1]] if stack.telling and not stack.has_python else ""
        texts = {"name": name, "program": program, "started_in": first}
        try:
            for part, pattern in state.patterns():
                if part in texts:
                    if not (texts[part] and Labels([texts[part]]).matching(pattern, entry.users)):
                        return False
                elif not stack.frames or stack not in self._stacks_having(part, pattern, entry.users):
                    return False
        except CutOff:
            return False
        return True

    def _stacks_having(self, part: str, pattern: str, limited: bool) -> set[Stack]:
        if (part, pattern) not in self._having:
            self._having[part, pattern] = self._stacks.having(part, pattern, limited)
        return self._having[part, pattern]
