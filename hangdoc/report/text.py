"""The diagnosis as a terminal shows it: the cause first."""

import os
import textwrap
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from hangdoc.formats.units import plural
from hangdoc.model.diagnosis import ALARMING, Decision, Diagnosis, Incident
from hangdoc.report import summary
from hangdoc.report.summary import clip, headline, plain

WIDTH = 120
LABEL = 8
LONGEST_ROW = 4000
MOST_GAPS = 8
BOLD, DIM = "1", "2"
RED, YELLOW, GREEN = "1;31", "1;33", "1;32"
COLOURS = {"hung": RED, "deadlocked": RED, "stalled": YELLOW, "slow": YELLOW, "exited": YELLOW, "working": GREEN}


def wants_colour(fd: int) -> bool:
    return os.isatty(fd) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def render(incident: Incident, colour: bool) -> str:
    """Return the text. It lands in the job's own log, and quotes none of that: a failure would read as a new one."""

    def paint(text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if colour else text

    diagnosis = incident.diagnosis
    verdict = paint(diagnosis.verdict.upper(), COLOURS.get(diagnosis.verdict, BOLD))
    rows: list[str] = []
    below: list[str] = []
    section = ""
    for label, text, lines in summary.rows(incident):
        wrapped = textwrap.wrap(clip(text, LONGEST_ROW), WIDTH - LABEL, break_long_words=False, break_on_hyphens=False)
        first, *rest = [*(wrapped or [""]), *(clip(line, LONGEST_ROW) for line in lines)]
        if rows and label == "Memory" and not incident.snapshot.live:
            rows.append("")
        row = [paint(label.ljust(LABEL), BOLD) + first, *(" " * LABEL + line for line in rest)]
        # Of a hang, the first screen is for its cause and its fix. One line there tells of the memory failure.
        section = label or section
        if diagnosis.verdict in ALARMING and section in ("Memory", "GPU", "Beside", "Also"):
            if label == "Memory" and not below:
                rows += row[: len(wrapped)]
            below += row
        else:
            rows += row
    gaps = summary.gaps(incident)
    if len(gaps) > MOST_GAPS:
        gaps[MOST_GAPS:] = [f"{len(gaps) - MOST_GAPS} more, in the JSON."]
    missing = [paint(f"Missing: {plain(gap)}", DIM) for gap in gaps]
    top = [f"{verdict}  {plain(headline(incident))}"]
    blocks = [decisions(incident.decisions), top, rows, chain(diagnosis, in_rings=False), below, missing]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def decisions(over_time: Sequence[Decision]) -> list[str]:
    """Return a table of a recording's verdicts and Actions. Equal looks in a row share a line."""
    lines = [f"{'TIME':>10}  {'VERDICT':10}  {'ACTION':13}  WHY"] if over_time else []
    for _, group in groupby(over_time, lambda each: replace(each, at=0.0)):
        first, *rest = group
        notes = [first.why] if first.why else []
        if first.processes:
            notes.insert(0, f"pid {', '.join(map(str, first.processes))}")
        if rest:
            notes.append(f"the same in {plural(len(rest), 'more look')}, until {rest[-1].at:.1f} s")
        if first.recorded:
            notes.append(f"THE LIVE RUN DIFFERED: {first.recorded}")
        lines.append(plain(f"{first.at:8.1f} s  {first.verdict:10}  {first.action:13}  {'; '.join(notes)}").rstrip())
    return lines


def chain(diagnosis: Diagnosis, in_rings: bool) -> list[str]:
    links = [link for link in diagnosis.chain if in_rings or not link.in_ring]
    cells = [(clip(summary.link_name(link), 100), clip(link.where, 200), clip(link.waits, 400)) for link in links]
    names = max((len(name) for name, _, _ in cells), default=0)
    places = min(60, max((len(where) for _, where, _ in cells), default=0))
    lines = [f"  {name:{names}}   {where:{places}}   {waits}".rstrip() for name, where, waits in cells]
    if lines and diagnosis.folded:
        lines.append(f"  {plural(diagnosis.folded, 'other thread')} folded")
    return lines
