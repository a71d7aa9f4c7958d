"""The report as the body of a GitHub issue."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hangdoc.formats.units import plural
from hangdoc.model.diagnosis import Incident
from hangdoc.report import facts, gfm, outcome, stacks, summary, text

LONGEST = 65_536
"""The most bytes in the report, to fit the body of a GitHub issue."""
RESERVE = 2_000
"""Bytes set aside for headings, folds, and the words on what was left out."""
OPEN_STACKS = 4
DEEPEST = 45
OPEN_LOG_LINES = 12
MOST_GAPS = 20

# In the order of the page: a heading, or the label of a fold.
_SECTIONS = {
    "top": "",
    "chain": "## Who waits for whom",
    "stacks": "## Stacks",
    "other stacks": "Other stacks",
    "idle stacks": "Idle threads",
    "timeline": "## Timeline",
    "outcome": "## What was done",
    "log": "## The log's last lines",
    "earlier log": "Earlier lines",
    "form": "## Environment",
    "variables": "Environment variables",
    "findings": "Other findings",
    "gaps": "What could not be captured",
    "foot": "",
}


class Piece(NamedTuple):
    section: str
    noun: str
    """What to call it if it does not fit."""
    text: str


def render(incident: Incident) -> str:
    kept: dict[str, list[str]] = {section: [] for section in _SECTIONS}
    left_out: Counter[str] = Counter()
    room = LONGEST - RESERVE
    for section, noun, body in _pieces(incident):
        # In bytes, which no way of counting characters exceeds.
        size = len(body.encode()) + 2
        if size <= room:
            kept[section].append(body)
            room -= size
        else:
            left_out[noun] += 1
    if left_out:
        listed = ", ".join(plural(count, noun) for noun, count in left_out.items())
        kept["foot"].insert(0, f"Left out to fit an issue: {listed}. `report.html` and `report.json` hold more.")
    parts = []
    for section, label in _SECTIONS.items():
        if body := "\n\n".join(kept[section]):
            parts += [label, body] if label.startswith("#") else [gfm.folded(label, body) if label else body]
    return "\n\n".join(parts) + "\n"


def _pieces(incident: Incident) -> Iterator[Piece]:
    """Yield the pieces of the report, the most important first."""
    snapshot, diagnosis = incident.snapshot, incident.diagnosis
    yield Piece("top", "title", f"# {gfm.prose(summary.title(incident))}")
    yield Piece("top", "headline", f"**{diagnosis.verdict.upper()}** {_headline(incident)}")
    yield Piece("foot", "footer", _foot(incident))
    if answers := facts.form(incident):
        listed = (f"- {label}: {gfm.code(answer)}" for label, answer in answers)
        yield Piece("form", "list of versions", "\n".join(listed))
    for row in summary.rows(incident):
        yield Piece("top", "line of the summary", _row(row))
    if chain := text.chain(diagnosis, in_rings=True):
        yield Piece("chain", "wait chain", gfm.block(line[2:] for line in chain))
    groups = stacks.groups(incident)
    shown = [group for group in groups if group.position is not None][:OPEN_STACKS]
    yield from (Piece("stacks", "stack", _stack(group)) for group in shown)
    if moments := facts.timeline(incident):
        yield Piece("timeline", "timeline", gfm.block(f"{when:>12}  {what}" for when, what in moments))
    if done := outcome.lines(incident):
        yield Piece("outcome", "list of what was done", gfm.block(f"{when}  {what}" for when, what in done))
    if snapshot.log_tail:
        yield Piece("log", "part of the log", gfm.block(snapshot.log_tail[-OPEN_LOG_LINES:]))
    if gaps := summary.gaps(incident):
        more = [f"… {len(gaps) - MOST_GAPS} more"] if len(gaps) > MOST_GAPS else []
        yield Piece("gaps", "list of gaps", gfm.block([*gaps[:MOST_GAPS], *more]))
    for finding in diagnosis.findings[1:]:
        if finding.family != "out-of-memory":
            label = gfm.prose(f"{finding.family}, {finding.certainty}:")
            yield Piece("findings", "finding", f"Also {label} {gfm.prose(finding.summary)} {gfm.prose(finding.remedy)}")
    if variables := incident.environment.variables:
        yield Piece("variables", "list of variables", gfm.block(f"{name}={value}" for name, value in variables))
    if earlier := snapshot.log_tail[:-OPEN_LOG_LINES]:
        yield Piece("earlier log", "part of the log", gfm.block(earlier))
    for group in groups[len(shown) :]:
        yield Piece("idle stacks" if group.idle else "other stacks", "stack", _stack(group))


def _headline(incident: Incident) -> str:
    headline, process = summary.headline(incident), summary.subject(incident)
    command = summary.short_command(process) if process and incident.snapshot.live else ""
    return f"{gfm.code(command)} {gfm.prose(headline.removeprefix(command))}".strip()


def _row(row: summary.Row) -> str:
    body = gfm.link(row.text) if row.label == "See" else gfm.prose(row.text)
    below = f"\n\n{gfm.block(row.lines)}" if row.lines else ""
    return f"**{row.label or 'And'}:** {body}{below}"


def _stack(group: stacks.Group) -> str:
    lines = (
        f"{'>' if line.kind == 'user' else ' '} {line.function}{f'  ({line.place})' if line.place else ''}"
        for line in group.lines(DEEPEST)
    )
    heading = f"{group.heading}: {group.waits}" if group.waits else group.heading
    return gfm.block([heading, *lines])


def _foot(incident: Incident) -> str:
    diagnosis, version = incident.diagnosis, incident.environment.hangdoc
    parts = [f"Made by hangdoc {gfm.prose(version)}".strip() + "."]
    if diagnosis.chain:
        parts.append("Stacks run from the innermost frame out, and `>` marks the job's own code.")
    if diagnosis.findings:
        parts.append(f"Signature {gfm.code(diagnosis.findings[0].id)}, {diagnosis.findings[0].certainty}.")
    if address := summary.search_link(diagnosis):
        parts.append(f"Fingerprint {gfm.code(diagnosis.fingerprint)}: [search for other reports]({address}).")
    parts.append("Secrets, users and hosts were replaced." if incident.redacted else "Not redacted.")
    return " ".join(parts)
