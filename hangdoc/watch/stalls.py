"""Follow a job's reported stalls from look to look, so that one stall stays one incident for as long as it lasts."""

import time
from dataclasses import dataclass
from pathlib import Path

from hangdoc.model.diagnosis import ALARMING, Diagnosis, Incident

LEEWAY = 1.0
"""Seconds by which two looks may disagree on when a job last made progress."""


@dataclass(eq=False)
class Reported:
    """An incident that has been reported. Its times are on the job's clock, which leaves out suspensions."""

    incident: Incident
    began: float
    reported_at: float
    seen_at: float
    """When a look last showed it."""
    folder: Path | None = None
    is_ours: bool = True
    """Whether this hangdoc records what becomes of it. Of a job's ranks, only one does."""
    is_behind: bool = False
    """Whether another rank may have saved more than `incident` holds."""


class Stalls:
    def __init__(self) -> None:
        self.open: list[Reported] = []
        """The stalls and slowdowns that have not been seen to end, oldest first."""
        self._looked_at, self._looked_at_by_system = 0.0, time.monotonic()
        self._clock_is_new = False

    @property
    def now(self) -> float:
        return self._looked_at + time.monotonic() - self._looked_at_by_system

    def note_new_clock(self) -> None:
        """Prepare for a new watch of the same job, which knows nothing of what came before its first look."""
        self._clock_is_new = True

    def follow(self, diagnosis: Diagnosis, now: float) -> list[Reported]:
        """Take the verdict of a look, and return the open incidents that it shows to be over."""
        if self._clock_is_new:
            shift, self._clock_is_new = now - self.now, False
            for each in self.open:
                each.began, each.reported_at, each.seen_at = each.began + shift, now, now
        self._looked_at, self._looked_at_by_system = now, time.monotonic()
        if same := self.showing(diagnosis):
            same.seen_at = now
        return [each for each in self.open if self._is_over(each, diagnosis)]

    def showing(self, diagnosis: Diagnosis) -> Reported | None:
        """Return the open incident that this diagnosis is a later view of."""
        return next(
            (each for each in self.open if _is_about(each, diagnosis) and not self._is_over(each, diagnosis)), None
        )

    def _is_over(self, reported: Reported, diagnosis: Diagnosis) -> bool:
        earlier, since = reported.incident.diagnosis, self._looked_at - reported.reported_at - LEEWAY
        if earlier.verdict == "slow":
            return diagnosis.verdict == "working" or (diagnosis.verdict == "slow" and diagnosis.slow_for < since)
        if diagnosis.verdict in ("working", "idle", "slow"):
            return diagnosis.stalled_for < since
        # A ring stays, whatever goes on beside it. An exit that drags on is `stalled` although it keeps moving.
        if not _is_about(reported, diagnosis) or earlier.verdict == diagnosis.verdict == "deadlocked":
            return False
        if diagnosis.verdict == "stalled" and diagnosis.stalled_for < reported.incident.snapshot.stall:
            return False
        return diagnosis.stalled_for < since


def _is_about(reported: Reported, diagnosis: Diagnosis) -> bool:
    """Return whether both are slowdowns, or else stalls of the same part of the job."""
    earlier = reported.incident.diagnosis
    if earlier.verdict == "slow" or diagnosis.verdict not in ALARMING:
        return earlier.verdict == diagnosis.verdict
    return not (earlier.partial and diagnosis.partial and set(earlier.stuck).isdisjoint(diagnosis.stuck))
