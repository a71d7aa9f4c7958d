"""The diagnosis as a terminal shows it: the cause first."""

import os
import textwrap

from hangdoc.model.diagnosis import ALARMING, Diagnosis, Incident
from hangdoc.report import summary
from hangdoc.report.summary import clip, headline, plain
from hangdoc.units import plural

WIDTH = 120
LABEL = 8
LONGEST_ROW = 4000
MOST_GAPS = 8
BOLD, DIM = "1", "2"
COLOURS = {"hung": "1;31", "deadlocked": "1;31", "stalled": "1;33", "exited": "1;33", "working": "1;32"}


def wants_colour(fd: int) -> bool:
    return os.isatty(fd) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def render(incident: Incident, colour: bool) -> str:
    """It lands in the job's own log, so it quotes nothing of that log: a quoted failure would read as a new one."""

    def paint(text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if colour else text

    diagnosis = incident.diagnosis
    verdict = paint(diagnosis.verdict.upper(), COLOURS.get(diagnosis.verdict, BOLD))
    rows: list[str] = []
    below: list[str] = []
    for label, text, lines in summary.rows(incident):
        wrapped = textwrap.wrap(clip(text, LONGEST_ROW), WIDTH - LABEL, break_long_words=False, break_on_hyphens=False)
        first, *rest = [*(wrapped or [""]), *(clip(line, LONGEST_ROW) for line in lines)]
        rows += [""] * bool(rows and label == "Memory" and not incident.snapshot.live)
        row = [paint(label.ljust(LABEL), BOLD) + first, *(" " * LABEL + line for line in rest)]
        # Of a hang, the first screen is for its cause and its fix. One line there tells of the memory failure.
        if diagnosis.verdict in ALARMING and label in ("Memory", "Also"):
            rows += row[: len(wrapped)] * (label == "Memory" and not below)
            below += row
        else:
            rows += row
    gaps = summary.gaps(incident)
    if len(gaps) > MOST_GAPS:
        gaps[MOST_GAPS:] = [f"{len(gaps) - MOST_GAPS} more, in the JSON."]
    missing = [paint(f"Missing: {plain(gap)}", DIM) for gap in gaps]
    blocks = [[f"{verdict}  {plain(headline(incident))}"], rows, chain(diagnosis, in_rings=False), below, missing]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def chain(diagnosis: Diagnosis, in_rings: bool) -> list[str]:
    links = [link for link in diagnosis.chain if in_rings or not link.in_ring]
    cells = [(clip(summary.link_name(link), 100), clip(link.where, 200), clip(link.waits, 400)) for link in links]
    names = max((len(name) for name, _, _ in cells), default=0)
    places = min(60, max((len(where) for _, where, _ in cells), default=0))
    lines = [f"  {name:{names}}   {where:{places}}   {waits}".rstrip() for name, where, waits in cells]
    return lines + [f"  {plural(diagnosis.folded, 'other thread')} folded"] * bool(lines and diagnosis.folded)
