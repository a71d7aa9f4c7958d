"""Choose when to read a process's asyncio tasks. With thousands of them, that costs too much for every look."""

from hangdoc.diagnose.threads.job import Job

COST_MULTIPLE = 2000
"""Readings are this many times their own length apart, and at least `--stall`."""
QUIET_MULTIPLE = 20
"""The same, for the first reading after a job has gone quiet."""


class TaskPlan:
    def __init__(self, stall: float) -> None:
        self._stall, self._multiple = stall, QUIET_MULTIPLE
        self._readings: dict[int, tuple[float, float]] = {}
        """When each process was last read, and how many seconds that took."""

    def due(self, job: Job, now: float, quiet: float, suspect_for: float) -> list[int]:
        """Return the processes to read after a look, in a job that has made no progress for `quiet` seconds.

        For `suspect_for` seconds a request may have been stuck. Two readings, `--stall` apart, show whether one is.
        """
        self._readings = {pid: self._readings.get(pid, (now, 0)) for pid in job.with_event_loops()}
        is_suspect, due = suspect_for >= self._stall / 2, []
        for pid, (read_at, cost) in self._readings.items():
            gap = max(self._stall, cost * COST_MULTIPLE)
            if quiet >= self._stall:
                gap = min(gap, max(quiet, cost * QUIET_MULTIPLE))
            if is_suspect:
                gap = min(gap, max(self._stall, suspect_for - 2 * self._stall, cost * self._multiple)) if cost else 0
            if now - read_at >= gap:
                due.append(pid)
        if due:  # Long polls look suspect all day.
            self._multiple = min(2 * self._multiple, COST_MULTIPLE) if is_suspect else QUIET_MULTIPLE
        return due

    def due_for_capture(self, job: Job, now: float) -> list[int]:
        """Return the processes to read for a report: all but those that were read for this very look."""
        just_read = {pid for pid, (read_at, cost) in self._readings.items() if read_at == now and cost}
        return [pid for pid in job.with_event_loops() if pid not in just_read]

    def note_reading(self, pid: int, now: float, seconds: float) -> None:
        self._readings[pid] = now, seconds
