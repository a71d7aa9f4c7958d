"""The job's clock, which does not count time for which the machine or the watcher was suspended."""

import time

LONGEST_STEP = 2.5


class Clock:
    """Counts seconds since watching began. A gap between two readings counts for at most `longest_step`."""

    def __init__(self) -> None:
        self.now = 0.0
        self.longest_step = LONGEST_STEP
        self._last = time.monotonic()

    def advance(self) -> float:
        real = time.monotonic()
        self.now += min(real - self._last, self.longest_step)
        self._last = real
        return self.now
