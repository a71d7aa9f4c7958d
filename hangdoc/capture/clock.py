"""Time as the job lives it."""

import time

LONGEST_STEP = 2.5


class Clock:
    """Seconds since watching began. A long gap between readings, as when the machine was suspended, hardly counts."""

    def __init__(self) -> None:
        self.now = 0.0
        self.longest_step = LONGEST_STEP
        self._last = time.monotonic()

    def advance(self) -> float:
        real = time.monotonic()
        self.now += min(real - self._last, self.longest_step)
        self._last = real
        return self.now

    def age(self, moment: float | None) -> float | None:
        return None if moment is None else round(self.now - moment, 3)
