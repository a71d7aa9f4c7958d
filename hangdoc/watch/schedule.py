"""When to take the next pulse and the next look."""

import math
from collections.abc import Hashable
from typing import Protocol

SOONEST = 1.0
LONGEST_MARGIN = 180.0
# Looks that a change of rhythm asks for may take this share of the time, after a first allowance in seconds.
SHARE, ALLOWANCE = 0.0005, 3.0
COST_MULTIPLE = 100
"""Where the margin allows, regular looks are this many times their own cost apart."""
LOOKS_PER_OBSERVATION = 12


def margin(stall: float) -> float:
    """Return how many seconds after `--stall` a hang is seen at the latest."""
    return min(3 * stall, LONGEST_MARGIN)


def pulse_period(stall: float) -> float:
    return min(1.0, max(0.1, stall / 4))


class Schedule(Protocol):
    @property
    def due_at(self) -> float:
        """When the next look is due, on the job's clock, unless something calls for one sooner."""

    def pause(self, now: float) -> float:
        """Return the seconds until the next pulse."""

    def is_due(self, now: float, rhythm: Hashable, urgent: bool) -> bool:
        """Return whether to look after this pulse. `rhythm` changes when the job uses the processor differently."""

    def looked(self, now: float, cost: float, verdict_changes_in: float, action_changes_in: float) -> None:
        """Note a look that took `cost` seconds of CPU, and how soon its outcome could change by time alone."""


class WatchSchedule:
    """Looks soon after the job's rhythm changes, and ever more rarely while nothing does."""

    def __init__(self, stall: float, growth: float = 2.0, longest_pause: float = 0.0) -> None:
        """Each gap between looks is `growth` times the one before. `longest_pause` allows rarer pulses."""
        self._stall, self._growth = stall, growth
        self._longest_pause = max(longest_pause, pulse_period(stall))
        self.due_at, self._gap = 0.0, SOONEST
        self._credit, self._credited_at = ALLOWANCE, 0.0
        self._rhythm: Hashable = None
        self._rhythm_at_look: Hashable = None
        self._rhythm_since = 0.0
        self._wanted = False

    def pause(self, now: float) -> float:
        return min(self._longest_pause, max(self.due_at - now, pulse_period(self._stall)))

    def is_due(self, now: float, rhythm: Hashable, urgent: bool) -> bool:
        self._credit = min(ALLOWANCE, self._credit + SHARE * (now - self._credited_at))
        if rhythm != self._rhythm:
            self._rhythm_since = now
        elif rhythm != self._rhythm_at_look:  # The change has lasted for two pulses.
            self._wanted = True
        self._wanted |= urgent
        self._credited_at, self._rhythm = now, rhythm
        if self._wanted and (self._credit > 0 or now - self._rhythm_since >= min(self._stall, 60) / 2):
            self._gap = SOONEST
            return True
        return now >= self.due_at

    def looked(self, now: float, cost: float, verdict_changes_in: float, action_changes_in: float) -> None:
        if self._wanted and self._credit > 0:
            self._credit -= cost
        self._gap = min(self._gap * self._growth, self._longest_gap(cost))
        gap = min(self._gap, action_changes_in)
        # A job that has just moved is a whole `--stall` from any other verdict, and does not need a look by then.
        if verdict_changes_in != self._stall:
            gap = min(gap, verdict_changes_in)
        self.due_at = now + max(SOONEST / 2, gap)
        self._rhythm_at_look, self._wanted = self._rhythm, False

    def _longest_gap(self, cost: float) -> float:
        """A look dates the progress that it finds to its own moment, up to one gap late, and only the next look can
        see that there has been none since. So the margin must hold one gap, and `--stall` with the margin two."""
        stall, slack = self._stall, margin(self._stall)
        usual = stall if stall < 30 else 2 * min(stall, 60)
        return min(max(usual * self._growth / 2, cost * COST_MULTIPLE), slack, (stall + slack) / 2)


class AttachSchedule:
    """Spreads a few looks over the time for which the policy wants the job observed."""

    def __init__(self) -> None:
        self.due_at, self._over_at = 0.0, math.inf

    def pause(self, now: float) -> float:
        return max(0.0, min(SOONEST, self._over_at - now + 0.002))

    def is_due(self, now: float, rhythm: Hashable, urgent: bool) -> bool:
        return now >= self.due_at

    def looked(self, now: float, cost: float, verdict_changes_in: float, action_changes_in: float) -> None:
        self._over_at = now + action_changes_in
        gap = self._over_at / LOOKS_PER_OBSERVATION if verdict_changes_in else 0
        self.due_at = min(now + gap, self._over_at)
