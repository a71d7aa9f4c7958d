"""What the rank that leads a round does with the merged snapshot: diagnose it, ask the policy, and report once."""

import os
from pathlib import Path

from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.model.diagnosis import BEYOND_WAKING, Diagnosis, Incident
from hangdoc.watch import policy
from hangdoc.watch.case import Case
from hangdoc.watch.ranks.round import Decision, Gathered
from hangdoc.watch.ranks.shared_folder import SharedFolder
from hangdoc.watch.reporter import Reporter


def conclude(gathered: Gathered, own: Incident, case: Case, reporter: Reporter) -> Decision:
    from hangdoc.report.outcome import lasted
    from hangdoc.report.summary import plain

    snapshot = gathered.snapshot if gathered.snapshot.processes else own.snapshot
    diagnosis = diagnose(snapshot, case.catalogue)
    if own.snapshot.ended and diagnosis.verdict not in BEYOND_WAKING:
        snapshot = replace(snapshot, ended=True, status=own.snapshot.status)
        diagnosis = diagnose(snapshot, case.catalogue)
    # A rank whose job has ended calls a round only if it ran out of memory.
    now = case.tracker.timeline.now
    facts = policy.Circumstances(now, after_oom=own.snapshot.ended, least_stillness=gathered.longest_gap)
    done = policy.Done("captured", places=case.done.places, slow_told_at=case.done.slow_told_at)
    action = policy.decide(diagnosis, case.settings, done, facts)
    headline, report = plain(f"{diagnosis.verdict}; {diagnosis.ranks or diagnosis.reason}"), ""
    verdict = diagnosis.verdict
    if action.kind == "report":
        # Ranks that hang for having lost a peer are part of the incident that its end already was.
        lost_a_peer = not own.snapshot.ended and any(found.family == "dead-worker" for found in diagnosis.findings[:1])
        if lost_a_peer and gathered.earlier_report:
            report, verdict = gathered.earlier_report, "exited"
            reporter.say(pointer(headline, report))
        else:
            reporter.report(
                merged := replace(own, snapshot=snapshot, diagnosis=diagnosis, action=action.why), action.ends
            )
            reporter.alert(merged, action.ends)
            report = os.path.abspath(reporter.folder) if reporter.folder else ""
            out = Path(reporter.out)
            for name in gathered.provisional if report else ():
                SharedFolder(out).remove(out / name)
    end = _to_end(gathered, diagnosis) if action.ends else {}
    return Decision(headline, policy.place_of(diagnosis), report, end, verdict, lasted(diagnosis))


def pointer(headline: str, report: str) -> str:
    """Return what a rank prints in place of the report that another has made."""
    return f"\nhangdoc, for all ranks: {headline}\nReport: {report}/report.md"


def _to_end(gathered: Gathered, diagnosis: Diagnosis) -> dict[str, list[int]]:
    end: dict[str, list[int]] = {}
    for pid in diagnosis.stuck if diagnosis.partial else gathered.owners:
        token, local = gathered.owners.get(pid, ("", 0))
        end.setdefault(token, []).extend([local] if diagnosis.partial else [])
    return {token: pids for token, pids in end.items() if token in gathered.living}
