"""Keep a recent Python stack of each process that the OOM killer may choose."""

from collections.abc import Collection, Container
from typing import NamedTuple

from hangdoc.model.snapshot import Frame, Process
from hangdoc.track.timeline import Timeline
from hangdoc.track.tracked_process import TrackedProcess

SHARE_OF_ROOM, LEAST_STEP = 1 / 5, 1 / 100
"""A stack is due once the job has taken this share of the room that it had left, and this share of its limit."""
ALLOWANCE, SECONDS_EACH = 20, 60.0
"""This many stacks may be read in a burst, and after that one in each period of this length."""
LARGEST_FEW = 2
MOST_FRAMES = 64


class LastStack(NamedTuple):
    moment: float
    frames: tuple[Frame, ...]


class LastStacks:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._stacks: dict[int, LastStack] = {}
        self._low = 0
        self._credit, self._credited_at = float(ALLOWANCE), 0.0

    def of(self, pid: int) -> LastStack | None:
        return self._stacks.get(pid)

    def note_stack(self, pid: int, frames: tuple[Frame, ...]) -> None:
        if frames:
            self._stacks[pid] = LastStack(self._timeline.now, frames[:MOST_FRAMES])

    def note_look(self, process: Process) -> None:
        """Keep the stack of a thread that was running, or else of the main thread."""
        threads = [thread for thread in process.threads if thread.frames]
        if threads:
            self.note_stack(process.pid, min(threads, key=lambda thread: thread.wait.kind != "running").frames)

    def forget_all_but(self, living: Container[int]) -> None:
        self._stacks = {pid: stack for pid, stack in self._stacks.items() if pid in living}

    def take_due(self, limit: int | None, processes: Collection[TrackedProcess]) -> list[int]:
        """Return the processes whose stacks should be read now, because the job has grown towards its limit."""
        used = sum(process.usage.resident for process in processes)
        self._low = min(self._low, used)
        if not limit or used - self._low < max((limit - self._low) * SHARE_OF_ROOM, limit * LEAST_STEP):
            return []
        now = self._timeline.now
        self._credit, self._credited_at = min(ALLOWANCE, self._credit + (now - self._credited_at) / SECONDS_EACH), now
        python = [process for process in processes if not process.was_looked_at or process.seen.python]
        due = sorted(python, key=lambda process: -process.usage.resident)[: min(LARGEST_FEW, int(self._credit))]
        if due:
            self._credit, self._low = self._credit - len(due), used
        return [process.pid for process in due]
