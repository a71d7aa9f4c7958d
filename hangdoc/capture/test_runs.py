"""Read what the pytest plugin shows, from the memory of the processes that have announced it."""

import ast
from collections.abc import Collection
from contextlib import suppress

import msgspec

from hangdoc.linux.memory import LARGEST_READ, Memory, Unreadable
from hangdoc.model.look import StageLook
from hangdoc.model.test_runs import Result, Stage

STAGE_FIELDS = ("serial", "phase", "test", "wakes", "can_fail", "has_alarm")
"""A stage is shown as a tuple of these, and then a dict of what seldom changes."""
NOT_A_LITERAL = (Unreadable, ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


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
            address, size = memory.words(self.headers[pid], 4)[2:]
            starts = range(0, size, LARGEST_READ)
            text = b"".join(memory.read(address + at, min(LARGEST_READ, size - at)) for at in starts).decode()
            for line in text.splitlines():
                found.append(msgspec.convert(ast.literal_eval(line), Result))
        return found

    def _stage(self, pid: int) -> Stage | None:
        """A stage cannot be read while it changes, nor once the process has become another program."""
        with Memory(pid) as memory, suppress(*NOT_A_LITERAL):
            *values, facts = ast.literal_eval(memory.read(*memory.words(self.headers[pid], 2)).decode())
            return msgspec.convert({**facts, **dict(zip(STAGE_FIELDS, values, strict=True)), "pid": pid}, Stage)
        return None
