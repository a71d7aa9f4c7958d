"""From a snapshot to its diagnosis: a pure function, so that a saved incident replays exactly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import structs

from hangdoc.diagnose.assessment import Assessment
from hangdoc.diagnose.collectives.findings import with_logs, with_recorders
from hangdoc.diagnose.explain import chain, test_runs
from hangdoc.diagnose.explain.bystanders import bystanders, spared_by
from hangdoc.diagnose.explain.causes import Causes
from hangdoc.diagnose.explain.requests import with_requests
from hangdoc.diagnose.explain.time_spent import with_time_spent
from hangdoc.diagnose.matching import fingerprint, wording
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.matching.match_scope import world_of
from hangdoc.diagnose.matching.matcher import MatchScope
from hangdoc.diagnose.oom import causes
from hangdoc.diagnose.threads import ranks
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.model.diagnosis import ALARMING, Diagnosis, Finding
from hangdoc.model.snapshot import Snapshot


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the collector, which would only walk the graph again and again as it grows."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collection()
def diagnose(snapshot: Snapshot, catalogue: Catalogue | None = None) -> Diagnosis:
    """Return the diagnosis of a snapshot. Without a catalogue, only the built-in signatures are used."""
    shortage = tuple(causes.explain(snapshot.oom))
    if snapshot.ended or snapshot.status is not None or not snapshot.processes:
        several = len({process.rank for process in snapshot.processes} - {None}) > 1
        where = (
            ranks.summary(max(ranks.worlds(Job(snapshot)).values(), key=lambda w: len(w.members))) if several else ""
        )
        ended = Diagnosis("exited" if snapshot.live else "unknown", shortage, ranks=where)
        ended = fingerprint.of_shortage(ended, snapshot)
        return ended if snapshot.live else with_logs(ended, snapshot)
    catalogue = Catalogue() if catalogue is None else catalogue
    if not snapshot.live:
        from hangdoc.diagnose.pasted import diagnose_stacks

        return with_logs(diagnose_stacks(job_of(snapshot), catalogue, shortage), snapshot)
    assessment = Assessment(snapshot, catalogue)
    if assessment.judgement.verdict in ALARMING:
        return _of_stall(assessment, catalogue, shortage)
    diagnosis = structs.replace(_with_chain(assessment, [], []), findings=shortage)
    return with_time_spent(diagnosis, assessment.judgement)


def _of_stall(assessment: Assessment, catalogue: Catalogue, shortage: tuple[Finding, ...]) -> Diagnosis:
    """Return the diagnosis of a job that is stalled or worse, with its causes."""
    job, judgement, evidence = assessment.job, assessment.judgement, assessment.judgement.evidence
    scope, first = evidence.scope, _leading(evidence.scope)
    reasons = Causes(evidence.inquiry, scope, catalogue, assessment.outline)
    explained = reasons.explain()
    diagnosis = structs.replace(
        _with_chain(assessment, explained.threads, scope.ring),
        findings=(*explained.findings, *shortage),
        notes=tuple(explained.notes),
        spared_by=spared_by(judgement) if judgement.verdict == "stalled" else "",
    )
    if diagnosis.stage:
        diagnosis = structs.replace(diagnosis, test=test_runs.describe(evidence, diagnosis.stage, diagnosis.chain))
    if not diagnosis.aside:
        # A server's own threads are what waits for the jam, and no bystanders of it.
        diagnosis = structs.replace(diagnosis, bystanders=() if judgement.jam else bystanders(judgement))
        world = world_of(evidence.inquiry, evidence.start, evidence.dependencies)
        diagnosis = with_logs(with_recorders(diagnosis, world), job.snapshot, scope.recent)
    if len(diagnosis.findings) == len(shortage) and job.nodes:
        found = wording.unexplained(job, [*(first or scope.nodes or job.nodes), *explained.way], judgement.stalled_for)
        diagnosis = structs.replace(diagnosis, findings=(found, *shortage))
    if judgement.jam:
        diagnosis = with_requests(diagnosis, assessment.work, judgement.jam)
    return fingerprint.of_hang(reasons.with_errors(diagnosis), explained.match, scope.ring, first)


def _with_chain(assessment: Assessment, named: list[Node], ring: list[Node]) -> Diagnosis:
    """Return the assessment's outline with the threads to show. `named` are those that the findings speak of."""
    job, evidence = assessment.job, assessment.judgement.evidence
    first = _leading(evidence.scope)
    links = chain.chain(job, evidence.inquiry.graph, [*first[:1], *named, *first], evidence.scope.nodes, ring)
    return structs.replace(
        assessment.outline,
        chain=tuple(links),
        folded=max(0, len(job.nodes) - sum(link.alike for link in links if not link.task)),
        ring=chain.sentences(job, ring),
        ranks=evidence.scope.ranks,
    )


def _leading(scope: MatchScope) -> list[Node]:
    """Return the threads that the job waits for, apart from those whose stacks say nothing."""
    return [node for node in scope.nodes if node in scope.awaited and (node.is_main or node.stack.telling)]


def job_of(snapshot: Snapshot) -> Job:
    """Return a snapshot's threads, indexed. For a paste or a core, the waits that its frames imply are filled in."""
    if snapshot.live:
        return Job(snapshot)
    from hangdoc.diagnose.threads.inference import completed

    return Job(completed(snapshot))
