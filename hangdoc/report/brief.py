"""`--format brief`: what the terminal says of an incident, as a small JSON object."""

import shlex
from pathlib import Path

import msgspec

from hangdoc.formats.valid_text import encoded
from hangdoc.model.diagnosis import Incident
from hangdoc.report import facts, memory, outcome, summary

FORMAT = 1
LONGEST_COMMAND = 1000


def render(incident: Incident, folder: Path | None) -> str:
    """Every key is always there. docs/reports.md lists them, and within one `format` none goes or changes its type."""
    diagnosis, process = incident.diagnosis, summary.subject(incident)
    first = next(iter(diagnosis.findings), None)
    places = []
    for culprit in summary.culprits(incident):
        excerpt = summary.excerpt_at(incident.snapshot, culprit)
        places.append(msgspec.structs.asdict(culprit) | {"source": excerpt.statement if excerpt else ""})
    fields = {
        "format": FORMAT,
        "verdict": diagnosis.verdict,
        "summary": summary.headline(incident),
        "cause": summary.cause(incident),
        "signature": first.id if first else "",
        "where": places,
        "test": diagnosis.stage.test if diagnosis.stage else "",
        "ranks": diagnosis.ranks,
        "memory": next((title for title, _ in memory.sections(incident.snapshot)), ""),
        "fix": first.remedy if first else "",
        "outcome": incident.outcome,
        "seconds_lost": outcome.seconds_lost(incident),
        "command": summary.clip(shlex.join(process.command), LONGEST_COMMAND) if process else "",
        "host": facts.host(incident),
        "job_id": facts.job_id(incident),
        "fingerprint": diagnosis.fingerprint,
        "report": str(folder / "report.md") if folder else "",
    }
    return msgspec.json.format(encoded(fields), indent=1).decode() + "\n"
