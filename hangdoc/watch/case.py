"""All that is known of one job and all that has been done about it. A live watch and a replay both go through this."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.diagnose.assessment import Assessment
from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.oom.causes import ended_for_memory, stopped_after_oom
from hangdoc.model.diagnosis import ALARMING, Diagnosis
from hangdoc.model.look import Observation, Pulse
from hangdoc.track.tracker import Tracker
from hangdoc.watch import policy
from hangdoc.watch.policy import Action, Agreement, Circumstances, Done, Ranks
from hangdoc.watch.settings import Settings


@dataclass(frozen=True)
class Step:
    """One decision, with the diagnosis that it rests on."""

    diagnosis: Diagnosis
    action: Action


class InHand(NamedTuple):
    requests: int
    oldest: float
    has_any: bool
    """Whether it has those, or a stream."""


class Case:
    """Like the tracker and the policy that it joins, it reads no clock and does no I/O."""

    def __init__(self, tracker: Tracker, settings: Settings, catalogue: Catalogue) -> None:
        self.tracker, self.settings, self.catalogue = tracker, settings, catalogue
        self.done = Done()
        self.in_hand: InHand | None = None
        """What the latest look showed, if the job has ever shown itself to be a server."""
        self._assessment: Assessment | None = None

    def add(self, seen: Observation) -> None:
        self.tracker.add(seen)
        self.forget_assessment()
        # An examination goes from look to look, so a pulse in the middle of one shows that it was cut short.
        if isinstance(seen, Pulse) and self.done.stage != "watching":
            self.done = policy.abandon(self.done, seen.at)

    def forget_assessment(self) -> None:
        """Let go of the wait graph, which is far larger than what it is made from."""
        self._assessment = None

    def assess(self) -> Assessment:
        """Return the verdict on the living job."""
        if not self._assessment:
            self._assessment = Assessment(self.tracker.snapshot(), self.catalogue)
        return self._assessment

    def decide(self, ranks: Ranks = "alone", agreement: Agreement | None = None) -> Step:
        """Ask the policy what to do now, and take it as done."""
        diagnosis, facts = self._of_ended_job() if self.tracker.has_ended else self._of_living_job()
        facts = replace(facts, now=self.tracker.timeline.now, ranks=ranks, agreement=agreement)
        action = policy.decide(diagnosis, self.settings, self.done, facts)
        self.done = policy.remember(action, diagnosis, self.settings, self.done, facts)
        return Step(diagnosis, action)

    def note_part_ended(self, moment: float) -> None:
        self.done = replace(self.done, part_ended_at=moment)

    def _of_living_job(self) -> tuple[Diagnosis, Circumstances]:
        assessment = self.assess()
        snapshot, outline = assessment.job.snapshot, assessment.outline
        if (has_work := assessment.has_work_in_hand) is not None:
            self.tracker.note_work_in_hand(has_work)
        if has_work is not None or self.in_hand:
            self.in_hand = InHand(assessment.work.count, assessment.work.oldest, bool(has_work))
        # Signatures cost time and memory, and the policy needs a stall's place only when it is about to report.
        may_report = outline.verdict in ALARMING and self.done.stage in ("captured", "asked")
        diagnosis = diagnose(snapshot, self.catalogue) if may_report else outline
        return diagnosis, Circumstances(
            observed=snapshot.observed,
            after_oom=may_report and stopped_after_oom(snapshot, outline.stalled_for),
            stacks_outdated=assessment.rests_on_outdated_stacks,
            others_matter=assessment.others_matter,
            tests=tuple(process.stage for process in snapshot.processes if process.stage),
        )

    def _of_ended_job(self) -> tuple[Diagnosis, Circumstances]:
        snapshot = self.tracker.snapshot()
        after_oom = snapshot.status != 0 and ended_for_memory(snapshot)
        return Diagnosis("exited"), Circumstances(
            after_oom=after_oom, failed=bool(snapshot.status), leftovers=snapshot.leftovers
        )
