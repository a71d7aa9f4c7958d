"""The job's clock, which does not count time for which the machine or the watcher was suspended."""

import threading
import time

LONGEST_STEP = 2.5

_this_thread = threading.local()


def keep_time() -> None:
    """Advance the clock that this thread last read, so that a long reading of the job is not taken for a suspension."""
    if clock := getattr(_this_thread, "clock", None):
        clock.advance()


class Clock:
    """Counts seconds since watching began. A gap between two readings counts for at most `longest_step`."""

    def __init__(self) -> None:
        self.now = 0.0
        self.longest_step = LONGEST_STEP
        self._last = time.monotonic()

    def advance(self) -> float:
        real, _this_thread.clock = time.monotonic(), self
        self.now += min(real - self._last, self.longest_step)
        self._last = real
        return self.now
