"""Watch one job: look when it is time, report a stall once, and end the job when nothing can wake it."""

import math
import time
from collections.abc import Hashable

from hangdoc.capture.process_tree import ProcessTree
from hangdoc.diagnose.verdict.judge import Judgement
from hangdoc.linux import procfs
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Diagnosis, Incident, Verdict
from hangdoc.watch import gpu_release, terminate
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.oom_notices import News
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.schedule import Schedule
from hangdoc.watch.settings import Settings

CAPTURES = 3
MOST_GLANCES = 8
BETWEEN_CAPTURES = 10.0
WITH_PY_SPY = 2.0
"""A look costs about this many times the CPU that hangdoc itself spends on it."""


def pulse_period(settings: Settings) -> float:
    return min(1.0, max(0.1, settings.stall / 4))


def calls_for_ending(found: Diagnosis | Judgement, settings: Settings) -> bool:
    overdue = (
        found.verdict == "stalled" and settings.kill_after is not None and found.stalled_for >= settings.kill_after
    )
    return settings.kill and settings.stall > 0 and (found.verdict in BEYOND_WAKING or overdue)


def confirm(examiner: Examiner, judgement: Judgement, everything: bool = False) -> Judgement | None:
    """Capture the job and look again: one that moved meanwhile is spared."""
    confirmed: Judgement | None = judgement
    for attempt in range(CAPTURES):
        if confirmed and (not attempt or _lacks_fresh_stacks(confirmed)):
            examiner.capture(confirmed, everything)
            confirmed = examiner.look()
    return confirmed


def _lacks_fresh_stacks(judgement: Judgement) -> bool:
    """Whether it is `stalled` only for threads that have changed their stacks since the capture, as gRPC's do."""
    nodes = [origin.node for origin in judgement.dependencies.origins] if judgement.verdict == "stalled" else []
    return bool(nodes) and all(node and node.process.frozen and not node.stack.frames for node in nodes)


def end_stuck(examiner: Examiner, diagnosis: Diagnosis, grace: float) -> terminate.Ending:
    tracker = examiner.tracker
    parts = [ProcessTree(tracker.members[pid].identity) for pid in diagnosis.stuck] if diagnosis.partial else []
    held = {m.identity: m.pulse.gpu.used_bytes for m in tracker.members.values() if m.pulse.gpu.used_bytes}
    ending = terminate.end(parts or [tracker.family], grace)
    ended = {
        identity.pid: size for identity, size in held.items() if not (diagnosis.partial and procfs.alive(identity))
    }
    return ending._replace(gpu=gpu_release.check(tracker.gpus, ended)) if ended else ending


def place_of(diagnosis: Diagnosis) -> str:
    """A job that pauses in one place at every step gets one report, not one a step."""
    return " ".join(map(str, (diagnosis.verdict, *diagnosis.stuck[:3], *(link.where for link in diagnosis.chain[:3]))))


class Monitor:
    tells_of_threads = True
    """Whether to explain a thread's failed allocation; under `guard()`, the job does that itself."""

    def __init__(self, examiner: Examiner, settings: Settings, reporter: Reporter, patience: float = 1.0) -> None:
        self._examiner, self._tracker, self.settings, self._reporter = examiner, examiner.tracker, settings, reporter
        self._schedule, self._news = Schedule(settings.stall, patience), News(examiner.tracker)
        self._glances = 0
        self._examined: Hashable = None
        self._examine_again_at = math.inf
        self.reported: set[str] = set()
        self.verdict: Verdict = "unknown"
        self.stalled_for = 0.0
        self.others_matter = True
        self.last_incident: Incident | None = None

    def tick(self) -> Incident | None:
        """Returns an incident, already reported, that calls for ending the job or a part of it."""
        tracker = self._tracker
        urgent = tracker.pulse()
        if news := self._news.fresh(self.tells_of_threads):
            self._reporter.say(news)
        pace = tuple((pid, member.pulse.pace) for pid, member in tracker.members.items())
        if not self._schedule.is_due(tracker.clock.now, pace, urgent):
            main_rests = any(pulse and not pulse[1] for _, pulse in pace)
            if self.verdict != "idle" and (self.stalled_for or main_rests):
                tracker.sample_gpus()
            return None
        if not urgent and self._plainly_works():
            self._glances += 1
            self._schedule.looked(tracker.clock.now, 0, False, math.inf)
            return None
        self._glances, began = 0, time.thread_time()
        if not (judgement := self._look()):
            return None
        left = (self.settings.kill_after or 0) - judgement.stalled_for
        may_change_in = min(judgement.may_change_in, left if left > 0 and judgement.verdict == "stalled" else math.inf)
        quiet = may_change_in < self.settings.stall
        cost = (time.thread_time() - began) * WITH_PY_SPY
        self._schedule.looked(tracker.clock.now, cost, quiet, may_change_in)
        fresh = self._episode(judgement) != self._examined or tracker.clock.now >= self._examine_again_at
        return self._examine(judgement) if judgement.verdict in ALARMING and fresh else None

    @property
    def next_look_in(self) -> float:
        return self._schedule.due_in(self._tracker.clock.now)

    def tick_or_complain(self) -> Incident | None:
        """A shortage of descriptors or memory may pass, and so may what set off a fault; neither ends the watch."""
        try:
            return self.tick()
        except Exception as error:
            pid = self._tracker.family.root.pid
            self._reporter.say_once(f"hangdoc: could not look at process {pid}, and will try again: {error!r}")
            return None

    def end(self, incident: Incident) -> terminate.Ending:
        return end_stuck(self._examiner, incident.diagnosis, self.settings.grace)

    def ended_by_itself(self, status: int | None) -> None:
        self.last_incident = self._examiner.last_incident(status)
        if self.last_incident:
            self._reporter.report(self.last_incident)

    def _plainly_works(self) -> bool:
        """Of several processes any one may be stuck, and only a look tells."""
        members, marked = list(self._tracker.members.values()), self.settings.progress or self.settings.progress_file
        steady = self.verdict == "working" and self._glances < MOST_GLANCES and not marked
        return steady and len(members) == 1 and members[0].glance()

    def _look(self) -> Judgement | None:
        return self._note(self._examiner.look())

    def _note(self, judgement: Judgement | None) -> Judgement | None:
        if judgement:
            self.verdict, self.stalled_for = judgement.verdict, judgement.stalled_for
            self.others_matter = judgement.others_matter
        return judgement

    def _confirm(self, judgement: Judgement) -> Judgement | None:
        self._examined, self._examine_again_at = self._episode(judgement), math.inf
        confirmed = self._note(confirm(self._examiner, judgement))
        if confirmed:
            spared = calls_for_ending(judgement, self.settings) and not calls_for_ending(confirmed, self.settings)
            if spared or _lacks_fresh_stacks(confirmed):
                self._examine_again_at = self._tracker.clock.now + max(BETWEEN_CAPTURES, confirmed.stalled_for / 2)
            if confirmed.verdict in ALARMING:
                self._examined = self._episode(confirmed)
        return confirmed

    def _examine(self, judgement: Judgement) -> Incident | None:
        confirmed = self._confirm(judgement)
        return self._act(self._examiner.incident()) if confirmed and confirmed.verdict in ALARMING else None

    def _act(self, incident: Incident) -> Incident | None:
        fatal, place = self._may_end(incident), place_of(incident.diagnosis)
        if fatal or place not in self.reported:
            self.reported.add(place)
            self._reporter.report(incident)
        return incident if fatal else None

    def _may_end(self, incident: Incident) -> bool:
        return calls_for_ending(incident.diagnosis, self.settings)

    def _episode(self, judgement: Judgement) -> Hashable:
        began = round(self._tracker.clock.now - judgement.stalled_for) if judgement.stalled_for else None
        return judgement.verdict, judgement.pids, began, calls_for_ending(judgement, self.settings)
