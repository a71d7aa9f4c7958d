"""Choose when to read a process's asyncio tasks. With thousands of them, that costs too much for every look."""

from hangdoc.diagnose.threads.job import Job
from hangdoc.libraries.source_files import is_asyncio_file

COST_MULTIPLE = 2000
"""Readings are this many times their own length apart, and at least `--stall`."""
QUIET_MULTIPLE = 20
"""The same, for the first reading after a job has gone quiet."""


class TaskPlan:
    def __init__(self, stall: float) -> None:
        self._stall = stall
        self._readings: dict[int, tuple[float, float]] = {}
        """When each process was last read, and how many seconds that took."""

    def due(self, job: Job, now: float, quiet: float) -> list[int]:
        """Return the processes to read after a look, in a job that has made no progress for `quiet` seconds."""
        self._readings = {pid: self._readings.get(pid, (now, 0)) for pid in with_tasks(job)}
        return [
            pid
            for pid, (read_at, cost) in self._readings.items()
            if now - read_at >= max(self._stall, cost * COST_MULTIPLE)
            or (quiet >= self._stall and now - read_at >= max(quiet, cost * QUIET_MULTIPLE))
        ]

    def due_for_capture(self, job: Job, now: float) -> list[int]:
        """Return the processes to read for a report: all but those that were read for this very look."""
        just_read = {pid for pid, (read_at, cost) in self._readings.items() if read_at == now and cost}
        return [pid for pid in with_tasks(job) if pid not in just_read]

    def note_reading(self, pid: int, now: float, seconds: float) -> None:
        self._readings[pid] = now, seconds


def with_tasks(job: Job) -> list[int]:
    """Return the processes in which an event loop runs, other than a tracker's."""
    in_loops = (
        node.pid
        for node in job.nodes
        if node.stack.has_python and not node.serves_only
        if any(is_asyncio_file(frame.file or "") for frame in node.stack.frames)
    )
    return list(dict.fromkeys(in_loops))
