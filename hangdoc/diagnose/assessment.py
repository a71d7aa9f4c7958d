"""The verdict on one snapshot of a living job, and the evidence that is still wanted. This is all that `watch` sees."""

import math
from functools import cached_property

from msgspec.structs import replace

from hangdoc.diagnose import wanted
from hangdoc.diagnose.explain import far_ends, test_runs
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.threads.ages import SAMPLING_LAG
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.devices import may_work_alone
from hangdoc.diagnose.verdict.evidence import Inquiry
from hangdoc.diagnose.verdict.judge import Judgement, judge_job
from hangdoc.diagnose.verdict.leftovers import judge_leftovers, wanted_captures
from hangdoc.diagnose.verdict.live import has_slept
from hangdoc.model.diagnosis import ALARMING, Diagnosis
from hangdoc.model.leftovers import Leftover
from hangdoc.model.snapshot import Process, Snapshot, Wait

RULES_OF_FAULTS = ("ring", "stranger", "fault", "server-ring", "server-fault")


class Assessment:
    def __init__(self, snapshot: Snapshot, catalogue: Catalogue) -> None:
        self.job, self._catalogue = Job(snapshot, catalogue.bystanders), catalogue
        self.judgement = judge_job(Inquiry(self.job, catalogue))
        assert self.judgement.whole
        self._whole = self.judgement.whole
        self.work = self._whole.server.work

    @cached_property
    def outline(self) -> Diagnosis:
        """A diagnosis that has the verdict and whom it is about, but no findings and no chain."""
        job, judgement, rule, evidence = self.job, self.judgement, self.judgement.rule, self.judgement.evidence
        stuck = judgement.pids if rule.verdict in ALARMING else ()
        stage = test_runs.stage_of(judgement) if stuck else None
        found = Diagnosis(
            rule.verdict,
            reason=judgement.reason,
            stalled_for=judgement.stalled_for,
            stuck=stuck,
            partial=judgement.partial,
            aside=rule.aside,
            interactive=bool(stuck) and isinstance(evidence.start, Node) and "kernel" in evidence.start.roles,
            rule=rule.id,
            fault=evidence.fault if rule.id in RULES_OF_FAULTS else "",
            still_works=rule.still_works,
            stage=stage,
            stops_test=stage is not None and not set(stuck).isdisjoint(job.lineage(stage.pid)),
            slow_for=judgement.slowness.seconds if judgement.slowness else 0.0,
        )
        if rule.verdict != "stalled":
            return found
        processes = [job.processes[pid] for root in stuck for pid in job.tree(root) if pid in job.processes]
        paces = [each.pace for each in processes if each.pace and each.pace.is_learned and each.pace.in_loop]
        in_timeout = any(_is_in_own_timeout(node, judgement.stalled_for) for node in evidence.awaited_with_writers)
        return replace(
            found,
            longest_step=max((pace.longest for pace in paces), default=None),
            device_may_work=any(may_work_alone(evidence.inquiry.rules.worlds[each.pid], each) for each in processes),
            waits_unread=_waits_are_unread(job, processes),
            in_own_time=in_timeout or any(pace.goes_on for pace in paces),
        )

    @cached_property
    def wanted(self) -> wanted.Wanted:
        return wanted.Wanted(self.judgement.evidence, self._whole.server, lambda: self._worst_case.evidence)

    @property
    def worth_explaining(self) -> dict[int, list[int]]:
        """The processes that a report will be about, each with the threads that may be at the far end of a wait."""
        return far_ends.to_read(self.judgement.evidence) if self.judgement.verdict in ALARMING else {}

    @property
    def suspect_for(self) -> float | None:
        """Seconds for which the job has been quiet, if it is stuck or would be if no thread could reach anything."""
        stuck = (each for each in (self.judgement, self._worst_case) if each.reach_could_matter)
        return min((each.stalled_for for each in stuck), default=None)

    @property
    def request_suspect_for(self) -> float:
        """Seconds since the latest sign that one of a server's requests may be stuck."""
        return self._whole.holdups.suspect_for

    @property
    def changes_in(self) -> float:
        """Seconds until the verdict could turn graver with nothing happening in the job."""
        worst = self._worst_case
        return min(self.judgement.may_change_in, math.inf if worst.is_stuck else worst.may_change_in)

    @property
    def has_work_in_hand(self) -> bool | None:
        """None if the job is no server, or if an event loop may have taken a request since its tasks were read."""
        processes = self.job.processes
        if self.work.requests or self.work.count:
            return True
        if not any(process.listens for process in processes.values()):
            return None
        loops = (processes[pid] for pid in self.job.with_event_loops())
        return None if any(each.clients and (each.tasks is None or each.tasks_age) for each in loops) else False

    @property
    def others_matter(self) -> bool:
        return self.judgement.others_matter

    @property
    def rests_on_outdated_stacks(self) -> bool:
        """Whether it is `stalled` only for threads that have changed their stacks since the capture, as gRPC's do."""
        nodes = [origin.node for origin in self.judgement.evidence.wakers] if self.outline.verdict == "stalled" else []
        return bool(nodes) and all(node and _was_unwound(node.process) and not node.stack.frames for node in nodes)

    @cached_property
    def leftovers(self) -> tuple[Leftover, ...]:
        """The verdict on each process, for a snapshot of what a job has left behind."""
        return judge_leftovers(self.judgement.evidence.inquiry)

    def leftovers_to_capture(self) -> list[int]:
        return wanted_captures(self.job, self.leftovers)

    @cached_property
    def _worst_case(self) -> Judgement:
        job = self.job
        has_threads = any(node.stack.has_python and not node.is_main for node in job.nodes)
        if not has_threads and not any(process.handlers for process in job.processes.values()):
            return self.judgement
        return judge_job(Inquiry(job, self._catalogue, assume_worst=True))


def _was_unwound(process: Process) -> bool:
    return any(frame.kind == "native" for thread in process.threads for frame in thread.frames[:1])


def _is_in_own_timeout(node: Node, quiet: float) -> bool:
    """Return whether a thread has been in one timed wait for the whole stall. A collective's half hour is not meant."""
    is_futile = node.in_background or not node.roles.isdisjoint(("futile-timeout", "collective", "rendezvous"))
    return node.wait.timed and node.wait.kind != "gil" and not is_futile and has_slept(node, quiet - SAMPLING_LAG)


def _waits_are_unread(job: Job, processes: list[Process]) -> bool:
    """Return whether these processes' waits are hidden, as under gVisor, and nothing else says that they are stuck.

    A wait for a lock may show there, but says nothing of what the lock's holder is doing.
    """
    stall, mark = job.snapshot.stall, job.snapshot.since_progress_mark
    nodes = (node for each in processes if not each.blind for node in job.living[each.pid])
    waits = {node.wait for node in nodes if node.wait.holder is None} - {Wait("running")}
    polls = any(each.pace and each.pace.is_overdue(stall) and each.pace.polling_for is not None for each in processes)
    return waits == {Wait("unknown")} and not polls and (mark is None or mark < stall)
