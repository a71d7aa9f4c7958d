"""Gather the evidence on one live job, climbing from harmless to intrusive only as far as the verdict needs."""

import os
import time
from collections.abc import Iterable

from msgspec.structs import replace

from hangdoc.capture.environment.survey import Survey
from hangdoc.capture.observer import Observer
from hangdoc.capture.process import without_notify_urls
from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.oom.causes import failed_on_a_gpu
from hangdoc.model.culprit import Culprit
from hangdoc.model.diagnosis import Diagnosis, Incident
from hangdoc.model.leftovers import Leftover
from hangdoc.model.look import LeftBehind, NativeLook, Observation
from hangdoc.model.snapshot import Snapshot
from hangdoc.track.tracker import Tracker
from hangdoc.watch import probes
from hangdoc.watch.case import Case, Step
from hangdoc.watch.policy import Agreement, Ranks
from hangdoc.watch.reach_plan import ReachPlan
from hangdoc.watch.recording.entries import Decided, Entry, Header, PartEnded, Surroundings
from hangdoc.watch.recording.writer import Recorder
from hangdoc.watch.sampling_plan import SamplingPlan
from hangdoc.watch.settings import Settings
from hangdoc.watch.task_plan import TaskPlan

CAPTURE_SECONDS = 45.0
"""The least time that is allowed for capturing all the processes of a job."""
MOST_LOOKS_FOR_REACH = 3
READINGS_PER_LOOK = 2


class Examiner:
    """Whatever the case is given passes through here, and so into the recording if there is one."""

    def __init__(
        self,
        observer: Observer,
        settings: Settings,
        catalogue: Catalogue,
        recorder: Recorder | None = None,
        command: tuple[str, ...] = (),
    ) -> None:
        command = without_notify_urls(command)
        root, host = observer.tree.root.pid, os.uname().nodename
        self.observer, self.settings, self._recorder = observer, settings, recorder
        self.tracker = Tracker(root, settings.stall, host, command)
        self.case = Case(self.tracker, settings, catalogue)
        self.survey = Survey()
        self._reach_plan, self._task_plan = ReachPlan(self.case), TaskPlan(settings.stall)
        self._sampling_plan = SamplingPlan(self.tracker, settings)
        self._steppers: list[int] = []
        self._record(Header.of(root, host, command, settings))

    def pulse(self) -> None:
        self._add(self.observer.pulse())
        for pid in self.tracker.last_stacks.take_due(self.tracker.oom_kills.limit, self.tracker.processes.values()):
            self._add(self.observer.growing_stack(pid))
        self.read_stages()
        self._read_steps()

    def read_stages(self) -> None:
        for stage in self.observer.test_runs.changes(self.tracker.processes):
            self._add(stage)

    def sample_rarely(self) -> None:
        self._sample_stacks(self._sampling_plan.rare(self._steppers), dense=False)

    def next_sample_in(self) -> float:
        """Return the seconds until stacks are to be sampled between two pulses. That is infinite while all is well."""
        return self._sampling_plan.dense_in(self._steppers, self.observer.clock.advance())

    def sample_densely(self) -> None:
        self._sample_stacks(self._steppers, dense=True)

    def glance(self) -> bool:
        """Return whether the root's main thread is making progress that shows without a look."""
        if woken := self.observer.woken(self.tracker.root):
            self._add(woken)
        return woken is not None

    def sample_gpus(self) -> None:
        if users := [pid for pid, each in self.tracker.processes.items() if "accelerator" in each.seen.devices]:
            self._add(self.observer.gpu_use(users))

    def look(self) -> bool:
        """Look at the job, and probe the threads whose progress may only be apparent. Return False if it has ended."""
        for _ in range(MOST_LOOKS_FOR_REACH):
            look = self.observer.look()
            self.survey.note(each.process for each in look.processes)
            self._add(look)
            if not look.processes or not self.observer.tree.is_alive():
                return False
            self.read_stages()
            self.sample_gpus()
            if self.tracker.overdue_steps():  # No pulse comes between the looks that lead to an ending.
                self._read_steps()
            assessment = self.case.assess()
            self._steppers = assessment.wanted.steppers()
            quiet, suspect_for = assessment.outline.stalled_for, assessment.request_suspect_for
            self._read_tasks(self._task_plan.due(assessment.job, look.at, quiet, suspect_for))
            if self._read_reach():
                break
        assessment = self.case.assess()
        suspects = probes.possible_spinners(self.tracker, assessment)
        all_spin = bool(suspects) and all(self._spins(pid, tid) for pid, tid in suspects)
        if any(node.thread.activity.in_driver for node in self.case.assess().job.nodes):
            self.read_collectives()
        if all_spin:
            self._read_reach()
            return True
        if callers := probes.possible_callers(self.tracker, assessment):
            self._add(probe := self.observer.probe_calls(callers, self.settings.stall))
            if probe.offline:
                return self.look()
        return True

    def capture(self, everything: bool) -> None:
        """Capture native stacks, starting with the processes that the main thread waits for.

        Libraries' own processes and the healthy neighbours of a stuck part are left alone, unless `everything` is true.
        """
        self._read_tasks(self._task_plan.due_for_capture(self.case.assess().job, self.tracker.timeline.now))
        self.read_collectives()
        if any("accelerator" in each.seen.devices for each in self.tracker.processes.values()):
            self._add(self.observer.driver_log())
        assessment = self.case.assess()
        job, outline = assessment.job, assessment.outline
        others: Iterable[int] = self.tracker.processes
        if outline.partial and not everything:
            others = (pid for stuck in outline.stuck for pid in job.tree(stuck))
        if not everything:
            others = (pid for pid in others if not (job.is_helper(pid) or job.is_daemon(pid)))
        deadline = time.monotonic() + max(CAPTURE_SECONDS, 2 * self.settings.stall)
        for pid in dict.fromkeys([*assessment.wanted.processes(), *others]):
            if time.monotonic() >= deadline:
                self._add(NativeLook(pid, gaps=("No native stacks: the time allowed for the whole job ran out.",)))
                continue
            for tid in self.tracker.processes[pid].spinners[: probes.MOST_PROBES]:
                self._spins(pid, tid)
            if native := self.observer.native_stacks(pid, meanwhile=self._prepare_report):
                self._add(native)
        for causes in self.observer.causes(self.case.assess().worth_explaining):
            self._add(causes)

    def read_collectives(self) -> None:
        for pid in self.case.assess().wanted.all_ranks() if not self.tracker.has_ended else ():
            if collectives := self.observer.collectives(pid):
                self._add(collectives)

    def note_end(self, status: int | None) -> None:
        """Read what is left of a job whose root has ended."""
        self._add(self.observer.end(status))

    def note_leftovers(self, leftovers: tuple[Leftover, ...]) -> None:
        self._add(LeftBehind(leftovers))

    def note_part_ended(self) -> None:
        moment = self.observer.clock.advance()
        self.case.note_part_ended(moment)
        self._record(PartEnded(moment))

    def decide(self, ranks: Ranks = "alone", agreement: Agreement | None = None) -> Step:
        step = self.case.decide(ranks, agreement)
        self._record(Decided(step.diagnosis.verdict, step.action, ranks, agreement))
        return step

    def incident(self, diagnosis: Diagnosis | None = None, action: str = "") -> Incident:
        """Return the job as it is now, redacted here so that nothing downstream ever holds a secret."""
        from hangdoc.report.secrets import redact

        snapshot = self.tracker.snapshot(curves=True)
        environment = self.survey.environment(snapshot)
        self._record(Surroundings(environment))
        snapshot = replace(snapshot, versions=self.survey.versions(snapshot))
        if failed_on_a_gpu(snapshot):
            own = {*self.tracker.processes, self.tracker.root, *(each.pid for each in snapshot.leftovers)}
            snapshot = replace(snapshot, gpu_holders=self.observer.gpu_holders(own))
        if not diagnosis or any(finding.library for finding in diagnosis.findings):  # It now has the versions.
            diagnosis = diagnose(snapshot, self.case.catalogue)
        if self.settings.source and (places := _blamed(snapshot, diagnosis)):
            from hangdoc.capture.excerpts import read_excerpts

            excerpts = read_excerpts(places, self.observer.tree.root, self.settings.mode == "run")
            snapshot = replace(snapshot, excerpts=excerpts)
        incident = Incident(snapshot, diagnosis, environment, action=action)
        if not self.settings.redact:
            return incident
        self.survey.note_own_variables(self.observer.own_variables())
        return redact(incident, self.survey.variables)

    def _prepare_report(self) -> None:
        """Load what a report needs, while another process unwinds."""
        from hangdoc.report import store

        list(self.case.catalogue)
        store.prepare()

    def _read_reach(self) -> bool:
        """Read reach if that is due. Return False if a thread ended meanwhile, as a timer that renews itself does."""
        for _ in range(READINGS_PER_LOOK):
            if not (wanted := self._reach_plan.wanted()):
                break
            began = time.monotonic()
            readings = self.observer.reach(wanted, self.case.assess().wanted.deaf())
            for reading in readings:
                self._add(reading)
            unread = ((each.pid, tid) for each in readings for tid in wanted[each.pid] - each.reach.threads.keys())
            all_live = all(self.observer.has_thread(pid, tid or 0) for pid, tid in unread)
            settled = not any(reading.reach.unsettled for reading in readings)
            self._reach_plan.note_reading(wanted, time.monotonic() - began, complete=all_live and settled)
            if not all_live:
                return False
        return True

    def _read_steps(self) -> None:
        for steps in self.observer.steps(self._steppers):
            self._add(steps)

    def _sample_stacks(self, pids: list[int], dense: bool) -> None:
        if trees := self._sampling_plan.trees(pids):
            began = time.thread_time()
            self._add(samples := self.observer.sample_stacks(trees, dense))
            self._sampling_plan.note_sample(samples.at, time.thread_time() - began, dense)

    def _read_tasks(self, pids: list[int]) -> None:
        for pid in pids:
            began = time.thread_time()
            if tasks := self.observer.tasks(pid):
                self._add(tasks)
            self._task_plan.note_reading(pid, self.tracker.timeline.now, time.thread_time() - began)

    def _spins(self, pid: int, tid: int) -> bool:
        self._add(probe := self.observer.probe_spin(pid, tid, self.tracker.processes[pid].is_in_native_call(tid)))
        return probe.spinning

    def _add(self, seen: Observation) -> None:
        self.survey.note_own_variables(self.observer.told_variables())
        self._record(seen)
        self.case.add(seen)

    def _record(self, entry: Entry | Observation) -> None:
        if self._recorder:
            self._recorder.write(entry, self.survey)


def _blamed(snapshot: Snapshot, diagnosis: Diagnosis) -> list[Culprit]:
    """Return the places whose source is shown. A rank's own line may be blamed once its round has joined them all."""
    places = [culprit for finding in diagnosis.findings for culprit in finding.culprits]
    if any(process.rank is not None for process in snapshot.processes):
        places += filter(None, (link.culprit for link in diagnosis.chain))
    return places
