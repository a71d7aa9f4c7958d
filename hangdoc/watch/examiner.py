"""Climb from harmless to intrusive, only as far as the verdict needs."""

from hangdoc.capture.environment.survey import Survey
from hangdoc.diagnose.diagnosis import diagnose, verdict_of
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.oom.causes import ended_for_memory
from hangdoc.diagnose.threads.job import Job
from hangdoc.diagnose.verdict.judge import Judge, Judgement
from hangdoc.model.diagnosis import Incident
from hangdoc.model.snapshot import Snapshot
from hangdoc.track.tracker import Tracker
from hangdoc.watch import probes


class Examiner:
    def __init__(self, tracker: Tracker, catalogue: Catalogue) -> None:
        self.tracker, self.catalogue = tracker, catalogue
        self._survey = Survey()

    def look(self) -> Judgement | None:
        """None if the job has ended."""
        snapshot = self.tracker.look()
        if not snapshot.processes or not self.tracker.family.is_alive():
            return None
        self._survey.note(snapshot.processes)
        judge = Judge(Job(snapshot))
        judgement = verdict_of(judge, self.catalogue)
        if judgement.verdict == "working" and snapshot.observed and probes.only_spins(self.tracker, judgement):
            return verdict_of(Judge(Job(self.tracker.snapshot())), self.catalogue)
        if probes.follow_exit(self.tracker, judge):
            return self.look()
        return judgement

    def capture(self, judgement: Judgement, everything: bool = False) -> None:
        """What it waits for first. The healthy neighbours of a partial verdict are left alone."""
        job = Job(self.tracker.snapshot()) if judgement.partial else None
        others = self.tracker.members if everything or not job else (p for pid in judgement.pids for p in job.tree(pid))
        self.tracker.capture([*(node.pid for node in judgement.dependencies.nodes), *others])

    def incident(self) -> Incident:
        return self.incident_of(self.tracker.snapshot(curves=True))

    def last_incident(self, status: int | None) -> Incident | None:
        """Of a job that has ended by itself, if memory was the cause."""
        snapshot = self.tracker.last_snapshot(status)
        return self.incident_of(snapshot) if ended_for_memory(snapshot) else None

    def incident_of(self, snapshot: Snapshot) -> Incident:
        """Redacted here, so that nothing downstream ever holds a secret."""
        from hangdoc.report.secrets import redact

        incident = Incident(snapshot, diagnose(snapshot, self.catalogue), self._survey.environment(snapshot))
        return redact(incident, self._survey.variables) if self.tracker.settings.redact else incident
