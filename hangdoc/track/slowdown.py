"""Notice when the steps of one loop have become several times longer, and have stayed so."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from hangdoc.model.snapshot import SLOW_FOR

SUSPECT, SLOW = 1.75, 2.5
"""Steps are followed while they take the first multiple of their usual time, and are a slowdown from the second."""
STRETCHES_IN_A_WHILE = 100
FEWEST_USUAL_STRETCHES, FEWEST_USUAL_STEPS = 4, 20
FEWEST_TO_SAMPLE, FEWEST_SLOW, LATEST = 3, 8, 16
"""Counts of stretches: from which slower steps are sampled, from which they are judged, and by which they end."""
MOST_STRETCHES = 300
NEW_NORMAL_AFTER = 3
"""Steps that are a little slower become the usual ones after this many times the length of a slowdown."""


class Stretch(NamedTuple):
    """Some steps in a row."""

    steps: int
    seconds: float

    @property
    def each(self) -> float:
        return self.seconds / self.steps


def _without_pauses(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Leave out the slowest tenth, which hold the warm-up, the evaluations and the checkpoints."""
    ordered = sorted(stretches, key=lambda stretch: stretch.each)
    return ordered[: -math.ceil(len(ordered) / 10)] or ordered


def _step_time(stretches: Sequence[Stretch]) -> float:
    steps, seconds = map(sum, zip(*_without_pauses(stretches), strict=True))
    return float(seconds / steps)


class LoopTimes:
    def __init__(self, stall: float) -> None:
        self._stall, self._while = stall, SLOW_FOR * stall
        self._open, self._noted_at = Stretch(0, 0.0), 0.0
        self._usual: deque[Stretch] = deque(maxlen=MOST_STRETCHES)
        self._slower: deque[Stretch] = deque(maxlen=MOST_STRETCHES)
        self.before = math.inf
        """Seconds that a step usually takes. It is infinite until enough have been seen."""
        self.began_at, self.began_with = 0.0, 0
        """The moment and the step at which the slower steps began."""
        self.is_slow = False

    @property
    def is_suspect(self) -> bool:
        return len(self._slower) >= FEWEST_TO_SAMPLE

    @property
    def after(self) -> float:
        return _step_time(self._slower)

    def ignore_until(self, moment: float) -> None:
        self._noted_at = max(self._noted_at, moment)

    def note(self, at: float, number: int, steps: int, seconds: float) -> None:
        """Take the steps that have ended since the last reading. `number` is the counter's value now."""
        if at <= self._noted_at:
            return
        self._noted_at = at
        stretch = self._open = Stretch(self._open.steps + steps, self._open.seconds + seconds)
        if stretch.seconds < self._while / STRETCHES_IN_A_WHILE:
            return
        self._open = Stretch(0, 0.0)
        if not self._slower:
            self.began_at, self.began_with = at - stretch.seconds, number - stretch.steps
        self._slower.append(stretch)
        if _step_time(list(self._slower)[-LATEST:]) < SUSPECT * self.before:
            self._become_usual()
        elif not self.is_slow:
            self.is_slow = stretch.each >= SUSPECT * self.before and self._has_lasted()
            if not self.is_slow and self._has_had_its_time():
                self._become_usual()

    def _has_lasted(self) -> bool:
        slow = [each for each in _without_pauses(self._slower) if each.each >= SUSPECT * self.before]
        if len(self._slower) < FEWEST_SLOW or sum(each.seconds for each in slow) < self._while:
            return False
        most_are_slow = len(slow) > len(self._slower) / 2
        return most_are_slow and self.after >= SLOW * self.before

    def _has_had_its_time(self) -> bool:
        seconds = sum(each.seconds for each in self._slower)
        return len(self._slower) >= NEW_NORMAL_AFTER * FEWEST_SLOW and seconds >= NEW_NORMAL_AFTER * self._while

    def _become_usual(self) -> None:
        if not self.is_slow:  # A slowdown that is over must not hide the next.
            self._usual += self._slower
        self._slower.clear()
        self.is_slow, usual = False, list(self._usual)
        steps, seconds = map(sum, zip(*usual, strict=True))
        if len(usual) >= FEWEST_USUAL_STRETCHES and steps >= FEWEST_USUAL_STEPS and seconds >= self._stall:
            # Against its own later half, a drift never looks like a jump.
            self.before = max(_step_time(usual), _step_time(usual[len(usual) // 2 :]))
