"""Tell the counter of a job's steps from its other integers, by how each changes and what it is called."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping

from hangdoc.capture.steps.blocks import Block
from hangdoc.capture.steps.counters import ITERATION, Key

FEWEST_RISES, ENOUGH_RISES = 3, 8
"""A counter can be chosen after it has risen in this many readings, and the choice is final after that many."""
NEARLY_AS_OFTEN = 0.7
SAME_RATE = 0.3
"""Two counters of one loop may differ in their rates by this share, for having been read at other moments."""
WORK_PER_TURN = 1e6
"""Nanoseconds of the main thread's time on a processor from which a turn of any loop is work."""
REMEMBERED = 12
BAR, COLLECTIVE = Key(0, "progress bar"), Key(0, "collective")
OF_STEPS = re.compile(r"step|batch|yielded", re.IGNORECASE)
OF_TURNS = re.compile(r"iter|idx|index|^(i|n|it|_)$", re.IGNORECASE)
OF_RETRIES = re.compile(r"attempt|retr[yi]|tries|wait|poll|fail|error|elapsed|delay|backoff", re.IGNORECASE)
OF_TIME = re.compile(r"time|now|sleep|pause|jitter|interval|remaining|left", re.IGNORECASE)
REAL_TIME = 8
"""Turns a second from which a loop that counts them is taken to follow something in real time, and not to poll."""
CLOCK_TOLERANCE = 0.1


class Candidate:
    """One integer, from reading to reading."""

    def __init__(self, key: Key, at: float, value: int, cpu: int) -> None:
        self.key, self.value, self.depth = key, value, 0
        self.changes = deque([(at, value)], REMEMBERED)
        """The moments at which it was first seen to have each of its latest values."""
        self.rises = self.falls = 0
        self.cpu_per_turn = 0.0
        self._cpu, self._risen, self._rising_for = cpu, 0, 0.0

    def note(self, at: float, value: int, cpu: int) -> bool:
        """Take a new reading, and return whether it has changed."""
        if value == self.value:
            return False
        if value > self.value:
            self.rises += 1
            self._risen, self._rising_for = (
                self._risen + value - self.value,
                self._rising_for + at - self.changes[-1][0],
            )
            self.cpu_per_turn = (cpu - self._cpu) / (value - self.value)
        else:
            self.falls += 1
        self.value, self._cpu = value, cpu
        self.changes.append((at, value))
        return True

    @property
    def is_steady(self) -> bool:
        """The index of a loop inside the step falls as often as it rises. A step's falls only with each epoch."""
        return self.rises >= FEWEST_RISES and self.rises >= 2 * self.falls

    @property
    def rate(self) -> float:
        return self._risen / max(self._rising_for, 1e-3)

    @property
    def kind(self) -> int:
        """The lower this is, the more its name and its source speak for its being the step."""
        if OF_STEPS.search(self.key.name) or OF_TURNS.search(self.key.name):
            return 0
        return 1 if self.key == BAR else 3 if self.key == COLLECTIVE else 2

    @property
    def runs_in_real_time(self) -> bool:
        (before, earlier), (at, value) = self.changes[-2], self.changes[-1]
        return value - earlier >= max(2, REAL_TIME * (at - before)) and not _counts_waiting(self.key)

    def is_work(self, blocks: list[Block] | None) -> bool:
        """Return whether its loop works, and does not poll or retry. `blocks` are those that its frame is in now."""
        if OF_RETRIES.search(self.key.name):
            return False
        if not blocks or OF_STEPS.search(self.key.name):
            return True
        loop = next((block for block in blocks if block.is_loop), None)
        if blocks[0].keyword == "except" or (loop and OF_RETRIES.search(loop.header.partition(" in ")[0])):
            return False
        if not loop or self.cpu_per_turn >= WORK_PER_TURN:
            return True
        has_an_end = loop.keyword == "for" or loop.names(self.key.name)
        return has_an_end and not loop.has_way_out


class StandIn:
    """Another counter of the same steps. A variable such as Lightning's `batch_idx` is unset while a batch loads."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._value: int | None = None

    @classmethod
    def among(cls, candidates: Iterable[Candidate], step: Candidate) -> "StandIn | None":
        """Choose an attribute or an iterator of the outermost frame, since that stays set for longest."""
        alike = [
            each
            for each in candidates
            if each is not step and each.key.slot is not None and each.depth <= step.depth and each.is_steady
            if math.isclose(each.rate, step.rate, rel_tol=SAME_RATE)
        ]
        return cls(min(alike, key=lambda each: each.depth).key) if alike and step.key.code else None

    def fill_in(self, value: int | None, last: int, read: Callable[[Key], int | None]) -> int | None:
        """Return the step's value. While it is unset, that is its last value and what this counter has risen by."""
        before, self._value = self._value, read(self._key) if value is None else None
        if before is None or self._value is None:
            return value
        return last + max(0, self._value - before)


class InnerState:
    """The numbers that a loop inside a step may change, from one search to the next."""

    def __init__(self) -> None:
        self._read_at = 0.0
        self._first: dict[Key, tuple[float, float]] = {}
        """When each was first read in this step, and its value then."""
        self._latest: Mapping[Key, float] = {}

    def advances(self, now: float, values: Mapping[Key, float]) -> bool:
        """Take a reading. Return whether a number has changed, other than a clock or a slow count of polls."""
        before, gap = self._latest, now - self._read_at
        self._first = {key: self._first.get(key, (now, value)) for key, value in values.items()}
        self._read_at, self._latest = now, values
        for key, value in values.items():
            change, (since, first) = abs(value - before.get(key, value)), self._first[key]
            is_clock = math.isclose(abs(value - first), now - since, rel_tol=CLOCK_TOLERANCE, abs_tol=2 * gap)
            is_slow_count = isinstance(value, int) and change < max(2, REAL_TIME * gap)
            if change > 0 and not (is_clock or is_slow_count or _counts_waiting(key)):
                return True
        return False


def _counts_waiting(key: Key) -> bool:
    return bool(OF_RETRIES.search(key.name) or OF_TIME.search(key.name))


def likeliest_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Sort the counters that could be the step. Counts of samples or of tokens rise as often as it does, but faster."""
    steady = [each for each in candidates if each.is_steady]
    most = max((each.rises for each in steady), default=0)
    often = sorted((each for each in steady if each.rises >= most * NEARLY_AS_OFTEN), key=lambda e: (e.kind, e.rate))
    alike = [e for e in often if e.kind == often[0].kind and math.isclose(e.rate, often[0].rate, rel_tol=SAME_RATE)]
    return [*sorted(alike, key=_plainest), *(each for each in often if each not in alike)]


def _plainest(candidate: Candidate) -> tuple[int, ...]:
    """Of several counters of one loop, sort first the variable that is named as a step."""
    key = candidate.key
    return key.name == ITERATION, key.slot is not None, not OF_STEPS.search(key.name), candidate.depth
