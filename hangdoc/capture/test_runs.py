"""Read what the pytest plugin shows, from the memory of the processes that have announced it."""

import ast
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple, get_args

import msgspec

from hangdoc.linux.memory import LARGEST_READ, Memory, Unreadable
from hangdoc.model.look import StageLook
from hangdoc.model.test_runs import Phase, Result, Stage

NOT_A_LITERAL = (Unreadable, ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
PHASES_THAT_CAN_FAIL = ("collection", "setup", "call", "teardown")
LONGEST_TEXT = 1 << 16
MOST_WAKES = 3
"""A test that has hung again after this many failures, in its clean-up or by swallowing them, cannot be woken."""


class Header(NamedTuple):
    """The plugin's HEADER."""

    serial: int
    phase: int
    wakes: int
    test: int
    """The address of the test's id, as a C string."""
    facts: int
    """The same for the literal of a dict, which holds what seldom changes."""
    results: int
    """The address of the results, which are a literal on each line."""
    results_length: int


class Runs:
    def __init__(self) -> None:
        self.headers: dict[int, int] = {}
        """The address of the plugin's HEADER, by PID."""
        self._stages: dict[int, Stage | None] = {}

    def changes(self, pids: Collection[int]) -> list[StageLook]:
        """Return the stage of each of these processes in which that has changed since the last call."""
        before = self._stages
        self._stages = {pid: self._stage(pid) for pid in self.headers if pid in pids}
        return [StageLook(pid, stage) for pid, stage in self._stages.items() if stage != before.get(pid)]

    def results(self, pid: int) -> list[Result]:
        found = []
        with Memory(pid) as memory, suppress(*NOT_A_LITERAL):
            *_, address, size = self._header(memory, pid)
            starts = range(0, size, LARGEST_READ)
            text = b"".join(memory.read(address + at, min(LARGEST_READ, size - at)) for at in starts).decode()
            for line in text.splitlines():
                found.append(msgspec.convert(ast.literal_eval(line), Result))
        return found

    def _header(self, memory: Memory, pid: int) -> Header:
        return Header(*memory.words(self.headers[pid], len(Header._fields)))

    def _stage(self, pid: int) -> Stage | None:
        """A stage cannot be read while it changes, nor once the process has become another program."""
        with Memory(pid) as memory, suppress(*NOT_A_LITERAL, LookupError):
            header = self._header(memory, pid)
            test, text = memory.string(header.test, LONGEST_TEXT), memory.string(header.facts, LONGEST_TEXT)
            if header != self._header(memory, pid):
                return None
            facts, phase = ast.literal_eval(text), get_args(Phase)[header.phase]
            can_fail = facts["can_wake"] and phase in PHASES_THAT_CAN_FAIL and header.wakes < MOST_WAKES
            counts = {"pid": pid, "serial": header.serial, "wakes": header.wakes}
            return msgspec.convert({**facts, **counts, "phase": phase, "test": test, "can_fail": can_fail}, Stage)
        return None
