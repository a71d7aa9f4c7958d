"""What the rank that leads a round does with the merged snapshot: diagnose, report once, and say who is to end."""

import os
import shutil
from collections.abc import Container

from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Diagnosis, Incident
from hangdoc.watch.loop import calls_for_ending, place_of
from hangdoc.watch.ranks.round import Decision, Gathered
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.settings import Settings


def decide(
    gathered: Gathered,
    own: Incident,
    catalogue: Catalogue,
    settings: Settings,
    reporter: Reporter,
    reported: Container[str],
) -> Decision:
    from hangdoc.report.summary import plain

    snapshot = gathered.snapshot if gathered.snapshot.processes else own.snapshot
    diagnosis = diagnose(snapshot, catalogue)
    if own.snapshot.ended and diagnosis.verdict not in BEYOND_WAKING:
        snapshot = replace(snapshot, ended=True, status=own.snapshot.status)
        diagnosis = diagnose(snapshot, catalogue)
    # Each rank's stillness must span the moment at which all the others were still.
    fatal = calls_for_ending(diagnosis, settings) and diagnosis.stalled_for >= gathered.longest_gap
    place, report = place_of(diagnosis), ""
    headline = plain(f"{diagnosis.verdict}; {diagnosis.ranks or diagnosis.reason}")
    if diagnosis.verdict == "exited" or (diagnosis.verdict in ALARMING and (fatal or place not in reported)):
        # Ranks that hang for having lost a peer are part of the incident that its end already was.
        bereaved = not own.snapshot.ended and any(found.family == "dead-worker" for found in diagnosis.findings[:1])
        if bereaved and gathered.earlier_report:
            report = gathered.earlier_report
            reporter.say(pointer(headline, report))
        else:
            reporter.report(replace(own, snapshot=snapshot, diagnosis=diagnosis))
            report = os.path.abspath(reporter.folder) if reporter.folder else ""
            for name in gathered.provisional if report else ():
                shutil.rmtree(os.path.join(settings.out, name), ignore_errors=True)
    return Decision(headline, place, report, _to_end(gathered, diagnosis) if fatal else {})


def pointer(headline: str, report: str) -> str:
    return f"\nhangdoc, for all ranks: {headline}\nReport: {report}/report.md"


def _to_end(gathered: Gathered, diagnosis: Diagnosis) -> dict[str, list[int]]:
    end: dict[str, list[int]] = {}
    for pid in diagnosis.stuck if diagnosis.partial else gathered.owners:
        token, local = gathered.owners.get(pid, ("", 0))
        end.setdefault(token, []).extend([local] * diagnosis.partial)
    return {token: pids for token, pids in end.items() if token in gathered.living}
