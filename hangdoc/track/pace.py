"""One process's steps over time: how long they take, and what its main thread has done since the last."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from hangdoc.model.look import StepLook
from hangdoc.model.snapshot import Pace, Profile, Slowdown, StepTime, Wait
from hangdoc.track.profile import TrackedSamples
from hangdoc.track.slowdown import LoopTimes
from hangdoc.track.timeline import Timeline

WARM_UP = 5
"""Up to this many first steps do not count towards the longest, if the job was computing during them."""
FEWEST_STEPS = 5
FEWEST_WAKINGS = 4
"""A thread polls once it has woken in one place this often. One long sleep wakes once."""
RATE_OVER = 60
"""The rate is that over this many of the latest readings that found a new step."""
GROWTH, LONGEST_GROWTH = 1.1, 4
"""A back-off grows while a pause has been this much longer than all before it, within the time of so many pauses."""
SEARCHES_TO_STANDSTILL = 4
"""An inner loop advances until this many searches in a row have found it unchanged."""
MOST_TIMES = 240
MOST_PLACES = 100
MOST_LOOPS = 16
USUAL_MULTIPLE = 2
"""The job is in a pause once this many times the usual time between two readings of a new step have passed."""


class _Visit(NamedTuple):
    since: float
    wakings: int


class TrackedPace:
    def __init__(self, timeline: Timeline, stall: float) -> None:
        self._timeline, self._stall = timeline, stall
        self._counter, self._number = "", 0
        self._stepped_at = self._worked_at = 0.0
        self._steps, self._longest = 0, 0.0
        self._rises: deque[tuple[int, float]] = deque(maxlen=RATE_OVER)
        self._times: list[tuple[float, float]] = []
        self._in_loop = True
        self._visits: dict[int, _Visit] = {}
        self._place = 0
        self._computed_at = -1.0
        self._woke_at = self._grew_at = self._longest_pause = 0.0
        self._empty_searches = SEARCHES_TO_STANDSTILL
        self.samples = TrackedSamples()
        self._loops: dict[tuple[str, int], LoopTimes] = {}
        self._loop_times, self._loop, self._open_ended = LoopTimes(stall), 0, False
        self._awaited_outside_at = -1.0
        self._rank: int | None = None

    @property
    def worked_at(self) -> float:
        return self._worked_at

    @property
    def has_steps(self) -> bool:
        return bool(self._rises)

    @property
    def is_slow(self) -> bool:
        return self._loop_times.is_slow

    @property
    def slower_since(self) -> float | None:
        """The moment from which its steps have been slower than usual, if they are and it is still in their loop."""
        return self._loop_times.began_at if self._loop_times.is_suspect and self._in_loop else None

    @property
    def steps_as_usual(self) -> bool:
        if not self._rises or self._loop_times.is_suspect:
            return False
        usual = sorted(seconds for _, seconds in self._rises)[len(self._rises) // 2]
        return self._timeline.now - self._stepped_at <= USUAL_MULTIPLE * usual

    def profile(self) -> Profile | None:
        """Return where the time goes now. `attach` takes only dense samples."""
        if self.slower_since is not None:
            return self.samples.lately(self.slower_since)
        return self.samples.usual(before=math.inf) or self.samples.lately(since=0)

    def note_wait(self, wait: Wait) -> None:
        """Take the main thread's wait at a look."""
        if wait.kind in ("read", "poll") and any(channel.outside for channel in wait.channels):
            self._awaited_outside_at = self._timeline.now

    def note_computing(self) -> None:
        self._computed_at = self._timeline.now

    def note_work(self, moment: float) -> None:
        """Remember when a thread or a process that has since ended last computed. The step may have waited for it."""
        self._worked_at = max(self._worked_at, moment)

    def note(self, look: StepLook) -> None:
        if look.loop is not None:
            self._enter_loop(look, look.loop)
        if look.earlier:
            self._begin(look)
        elif look.number != self._number:
            self._note_step(look.at, look.number)
        elif look.place is not None:
            self._note_standstill(look, look.place)

    def pace(self, curves: bool = False) -> Pace | None:
        if not self._rises:
            return None
        now, visit = self._timeline.now, self._visits.get(self._place)
        steps, seconds = map(sum, zip(*self._rises, strict=True))
        polls = visit is not None and visit.wakings >= FEWEST_WAKINGS
        return Pace(
            counter=self._counter,
            step=self._number,
            rate=float(f"{steps / max(seconds, 1e-3):.4g}"),
            longest=round(self._longest, 3),
            current=round(now - self._stepped_at, 3),
            is_learned=self._steps >= FEWEST_STEPS,
            in_loop=self._in_loop,
            since_work=round(now - self._worked_at, 3),
            polling_for=round(now - max(visit.since, self._worked_at), 3) if visit and polls else None,
            times=tuple(StepTime(round(now - at, 1), round(each, 4)) for at, each in self._times) if curves else (),
            goes_on=self._backs_off() or self._empty_searches < SEARCHES_TO_STANDSTILL,
            slowdown=self._slowdown(),
            loop=self._loop,
            open_ended=self._open_ended,
            awaited_outside=self.slower_since is not None and self._awaited_outside_at > self.slower_since,
            rank=self._rank,
        )

    def _slowdown(self) -> Slowdown | None:
        times = self._loop_times
        if not times.is_slow:
            return None
        age, usual = round(self._timeline.now - times.began_at, 3), self.samples.usual(times.began_at)
        return Slowdown(age, max(0, times.began_with), round(times.before, 6), round(times.after, 6), usual)

    def _enter_loop(self, look: StepLook, loop: int) -> None:
        """Each loop has its own usual time, so that training is never compared with an evaluation or a preparation."""
        key = (look.counter, loop)
        self._loop_times = self._loops[key] = self._loops.pop(key, LoopTimes(self._stall))
        if len(self._loops) > MOST_LOOPS:
            del self._loops[next(iter(self._loops))]
        self._loop, self._open_ended, self._rank = loop, look.open_ended, look.rank

    def _backs_off(self) -> bool:
        return self._timeline.now - self._grew_at <= LONGEST_GROWTH * self._longest_pause

    def _begin(self, look: StepLook) -> None:
        """Change to another counter. The longest step stays, since the job may return to the loop that had it."""
        (self._stepped_at, self._number), *later = look.earlier
        self._counter, self._steps = look.counter, 0
        self._rises.clear()
        self._times = [each for each in self._times if each[0] < self._stepped_at]
        # What it counted before it last began again may have been another loop.
        falls = (at for (_, before), (at, number) in pairwise(look.earlier) if number < before)
        self._loop_times.ignore_until(max(falls, default=0))
        for at, number in later:
            self._note_step(at, number)

    def _note_step(self, at: float, number: int) -> None:
        # A counter that has fallen has begun a new epoch, and how many steps the last one still had is not known.
        steps, seconds = number - self._number if number > self._number else number + 1, at - self._stepped_at
        is_warm_up = self._steps < WARM_UP and self._computed_at >= self._stepped_at
        if not is_warm_up:
            self._longest = max(self._longest, self._slowest(steps, seconds))
        # The counter had its first value for some time before it was first read.
        if number > self._number and self._steps:
            self._rises.append((steps, seconds))
            if self._stall:
                self._loop_times.note(at, number, steps, seconds)
        self._keep(at, self._slowest(steps, seconds))
        self._steps += steps
        self._number, self._stepped_at, self._worked_at = number, at, at
        self._in_loop, self._visits = True, {}
        self._woke_at, self._longest_pause, self._empty_searches = at, 0.0, SEARCHES_TO_STANDSTILL

    def _slowest(self, steps: int, seconds: float) -> float:
        """Return about how long the slowest of some steps took. If it is one of many quick ones, it took the rest."""
        if not self._rises:
            return seconds / steps
        usual = sorted(each / count for count, each in self._rises)[len(self._rises) // 2]
        rest = seconds - usual * (steps - 1)
        return max(seconds / steps, rest if rest > seconds / 2 else 0)

    def _note_standstill(self, look: StepLook, place: int) -> None:
        self._in_loop, self._place = look.in_loop, place
        pause, self._woke_at = look.at - self._woke_at, look.at
        if pause > GROWTH * self._longest_pause:
            self._longest_pause, self._grew_at = pause, look.at
        self._empty_searches = 0 if look.advances else self._empty_searches + (look.works is not None)
        if look.works:
            self._worked_at, self._visits = look.at, {}
        if len(self._visits) > MOST_PLACES:
            self._visits = {}
        visit = self._visits.get(place) or _Visit(look.at if self._visits else self._worked_at, 0)
        # A reading that could not afford to search for inner loops proves nothing.
        self._visits[place] = visit._replace(wakings=visit.wakings + (look.works is not None))

    def _keep(self, at: float, seconds: float) -> None:
        """Store a step's time for the plot. Old ones thin out, and the slower of two stays."""
        self._times.append((at, seconds))
        if len(self._times) > MOST_TIMES:
            old, recent = self._times[: MOST_TIMES // 2], self._times[MOST_TIMES // 2 :]
            pairs = zip(old[::2], old[1::2], strict=True)
            self._times = [*(max(pair, key=lambda each: each[1]) for pair in pairs), *recent]
