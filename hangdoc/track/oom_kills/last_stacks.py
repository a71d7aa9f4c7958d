"""Keep a recent Python stack of the processes that the OOM killer may choose. Reading one stops nothing."""

from collections.abc import Container, Iterable
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture.clock import Clock
from hangdoc.capture.cpython.pyspy import python_stacks
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import procfs
from hangdoc.model.snapshot import Frame, Process
from hangdoc.track.tracked_process import Member

SHARE_OF_ROOM, LEAST_STEP = 1 / 5, 1 / 100
"""A stack is due once the job has taken this share of the room that it had left, and this share of its limit."""
ALLOWANCE, SECONDS_EACH = 20, 60.0
LARGEST_FEW = 2
MOST_FRAMES = 64


class LastStack(NamedTuple):
    moment: float
    frames: tuple[Frame, ...]


class LastStacks:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._stacks: dict[int, LastStack] = {}
        self._low = 0
        self._credit, self._credited_at = float(ALLOWANCE), 0.0

    def of(self, pid: int) -> LastStack | None:
        return self._stacks.get(pid)

    def note_look(self, process: Process) -> None:
        """The thread that ran, or else the main one."""
        threads = sorted((t for t in process.threads if t.frames), key=lambda thread: thread.wait.kind != "running")
        if threads:
            self._stacks[process.pid] = LastStack(self._clock.now, threads[0].frames[:MOST_FRAMES])

    def forget_all_but(self, living: Container[int]) -> None:
        self._stacks = {pid: stack for pid, stack in self._stacks.items() if pid in living}

    def note_use(self, used: int, limit: int | None, members: Iterable[Member]) -> None:
        self._low = min(self._low, used)
        if not limit or used - self._low < max((limit - self._low) * SHARE_OF_ROOM, limit * LEAST_STEP):
            return
        now = self._clock.now
        self._credit, self._credited_at = min(ALLOWANCE, self._credit + (now - self._credited_at) / SECONDS_EACH), now
        python = [member for member in members if not member.look or member.look.process.python]
        for member in sorted(python, key=lambda member: -member.pulse.resident)[:LARGEST_FEW]:
            if self._credit >= 1:
                self._credit, self._low = self._credit - 1, used
                self._take(member.identity.pid)

    def _take(self, pid: int) -> None:
        def runs(tid: int | None) -> bool:
            return bool(tid and (stat := procfs.stat(pid, tid)) and stat.state == "R")

        with suppress(ToolFailed):
            stacks = [stack for stack in python_stacks(pid, moving=True) if stack.frames]
            stacks.sort(key=lambda s: (not runs(s.os_thread_id), not s.owns_gil, s.frames[-1].name == "_bootstrap"))
            for stack in stacks[:1]:
                frames = (Frame("python", frame.name, frame.filename, frame.line) for frame in stack.frames)
                self._stacks[pid] = LastStack(self._clock.now, tuple(frames)[:MOST_FRAMES])
