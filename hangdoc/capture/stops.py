"""The one rule for stopping a thread of a job that may live on.

A stop can cut any system call short, or have a file system fail it. So a thread is stopped only if it has stayed in its
own code for so long that it will not be in a call.
"""

import time
from typing import NamedTuple

from hangdoc.linux import procfs

LONG_ENOUGH = 1.0
"""Seconds for which a thread must have stayed in its own code."""
FEWEST_TICKS = 5
"""Clock ticks that must have found it there, since a thread that waits for a processor may be inside a call."""


class KernelUse(NamedTuple):
    """What /proc counts of a thread's dealings with the kernel."""

    waits: int
    reads: str | None
    writes: str | None
    ticks: int


class Streak:
    """A thread's present stretch of running its own code. It is followed for as long as `allows_a_stop` is asked."""

    def __init__(self, pid: int, tid: int) -> None:
        self._pid, self._tid = pid, tid
        self._use: KernelUse | None = None
        self._began, self._user_ticks = 0.0, 0
        self._was_stopped = False

    def note_stop(self) -> None:
        """Leave hangdoc's own stop out of account. It counts as a wait, and from now on ticks may be its doing."""
        self._was_stopped = True
        if self._use and (use := self._read()[0]):
            self._use = self._use._replace(waits=min(use.waits, self._use.waits + 1), ticks=0)

    def allows_a_stop(self) -> bool:
        use, user_ticks = self._read()
        if use is None or use != self._use:
            self._use, self._began, self._user_ticks = use, time.monotonic(), user_ticks
        return time.monotonic() - self._began >= LONG_ENOUGH and user_ticks - self._user_ticks >= FEWEST_TICKS

    def _read(self) -> tuple[KernelUse | None, int]:
        """Return the thread's counts and its ticks in its own code, or None and 0 unless it is running."""
        folder = f"/proc/{self._pid}/task/{self._tid}"
        status, io = procfs.fields(f"{folder}/status"), procfs.fields(f"{folder}/io")
        stat = procfs.stat(self._pid, self._tid)
        if not stat or stat.state != "R":
            return None, 0
        waits = int(status.get("voluntary_ctxt_switches", 0))
        ticks = 0 if self._was_stopped else stat.kernel_ticks
        return KernelUse(waits, io.get("syscr"), io.get("syscw"), ticks), stat.user_ticks
