"""The diagnosis as plain text, the cause first: one screen of it, or the whole."""

import os
import textwrap
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from hangdoc.formats.units import plural
from hangdoc.model.diagnosis import ALARMING, Decision, Diagnosis, Incident
from hangdoc.report import gpus, listing, memory, pace, summary
from hangdoc.report.summary import Row, clip, headline, plain

WIDTH = 120
LABEL = 8
LONGEST_ROW = 4000
MOST_GAPS = 8
MOST_HOLDINGS = 3
SCREEN = 20
"""The most lines in the short text. With the report's path and the ending, it fits a terminal of 24."""
LINES_ON_SCREEN = {"Cause": 4, "Test": 2, "Where": 5, "Fix": 5, "Done": 3}
"""The rows that the short text always has, each with the most lines that it gets."""
LINES_IF_ROOM = {
    "Left": 7,
    "Ranks": 3,
    "Cell": 1,
    "Ring": 6,
    "Time": 5,
    "Memory": 3,
    "Alive": 5,
    "Missing": 4,
    "Pace": 2,
    "On": 2,
}
"""The rows that it has if they fit, the most important first."""
IN_A_FAILURE = ("Test", "Ring", "Where", "Ranks", "Memory", "Fix")
BOLD, DIM = "1", "2"
RED, YELLOW, GREEN = "1;31", "1;33", "1;32"
COLOURS = {"hung": RED, "deadlocked": RED, "stalled": YELLOW, "slow": YELLOW, "exited": YELLOW, "working": GREEN}


def wants_colour(fd: int) -> bool:
    return os.isatty(fd) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def short(incident: Incident, colour: bool = False) -> str:
    """Return one screen: what happened, where, the fix and what was done. The saved report has the rest."""
    sections = _sections(incident, colour)
    kept: dict[str, list[str]] = {}
    room = SCREEN - 2
    for label, most in (LINES_ON_SCREEN | LINES_IF_ROOM).items():
        lines = sections.get(label, [])
        if len(lines) > most:
            lines = [*lines[: most - 1], f"{lines[most - 1]} …"]
        if label in LINES_ON_SCREEN or len(lines) <= room:
            kept[label] = lines
            room -= len(lines)
    return _joined([_top(incident, colour)], [line for label in sections for line in kept.get(label, ())])


def of_test(incident: Incident) -> str:
    """Return a test's failure message. The cause comes first, since pytest's summary shows only that line."""
    sections = _sections(incident, colour=False)
    rows = [line for label in sections if label in IN_A_FAILURE for line in sections[label]]
    top = f"{incident.diagnosis.verdict.upper()}: {plain(clip(summary.cause(incident), LONGEST_ROW))}"
    return _joined([top], [*_lines(Row("Seen", plain(headline(incident))), colour=False), *rows])


def _sections(incident: Incident, colour: bool) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    label = ""
    for row in _rows_for_screen(incident):
        label = row.label or label
        sections.setdefault(label, []).extend(_lines(row, colour))
    return sections


def update(incident: Incident, colour: bool) -> str:
    """Return what is new about a stall whose cause has already been shown, or that pytest is about to show."""
    done = (line for row in summary.rows(incident) if row.label == "Done" for line in _lines(row, colour))
    return _joined([_top(incident, colour), *done])


def render(incident: Incident, colour: bool) -> str:
    """Return the whole text. Like the short one it quotes no log, where a failure would then read as a new one."""
    diagnosis = incident.diagnosis
    rows: list[str] = []
    below: list[str] = []
    section = ""
    for row in summary.rows(incident):
        if rows and row.label == "Memory" and not incident.snapshot.live:
            rows.append("")
        # Of a hang, the first screen is for its cause and its fix.
        section = row.label or section
        is_detail = diagnosis.verdict in ALARMING and section in ("Memory", "GPU", "Beside", "Also")
        (below if is_detail else rows).extend(_lines(row, colour))
    gaps = summary.gaps(incident)
    if len(gaps) > MOST_GAPS:
        gaps[MOST_GAPS:] = [f"{len(gaps) - MOST_GAPS} more, in the JSON."]
    missing = [_paint(f"Missing: {plain(gap)}", DIM, colour) for gap in gaps]
    top = [_top(incident, colour)]
    return _joined(decisions(incident.decisions), top, rows, chain(diagnosis, in_rings=False), below, missing)


def _rows_for_screen(incident: Incident) -> list[Row]:
    """Return the summary's rows without those that would repeat another, or that are beside the point."""
    snapshot, diagnosis, steps = incident.snapshot, incident.diagnosis, pace.pace_of(incident)
    # One row tells of the memory failure or, where that is the cause, of what was alive. Another names other holders.
    of_memory = [Row("Memory", title) for title, _ in memory.sections(replace(snapshot, gpu_holders=()))[:1]]
    if any(finding.family == "out-of-memory" for finding in diagnosis.findings[:1]):
        listings = [event.listing for event in snapshot.oom if event.is_failure and event.listing]
        largest = (listing.largest(each, MOST_HOLDINGS) for each in listings[-1:])
        of_memory = [Row("Alive", title.removeprefix("Alive "), tuple(lines)) for title, lines in largest]
    if snapshot.gpu_holders:
        of_memory.append(Row("Memory", gpus.holders(snapshot.gpu_holders)[0]))
    found: list[Row] = []
    for row in summary.rows(incident):
        if row.label == "Memory":
            found += of_memory
            of_memory = []
        elif row.label != "Pace" or (steps and steps.in_loop):
            found.append(row._replace(label="Done") if row.label == "Ending" else row)
    # What kept hangdoc from reading a whole process, a log or a GPU is for the user to mend.
    unread = [gap for process in snapshot.processes if process.blind for gap in process.gaps][:1]
    return found + [Row("" if index else "Missing", gap) for index, gap in enumerate([*unread, *snapshot.gaps][:2])]


def _top(incident: Incident, colour: bool) -> str:
    verdict = incident.diagnosis.verdict
    return f"{_paint(verdict.upper(), COLOURS.get(verdict, BOLD), colour)}  {plain(headline(incident))}"


def _lines(row: Row, colour: bool) -> list[str]:
    wrapped = textwrap.wrap(clip(row.text, LONGEST_ROW), WIDTH - LABEL, break_long_words=False, break_on_hyphens=False)
    first, *rest = [*(wrapped or [""]), *(clip(line, LONGEST_ROW) for line in row.lines)]
    return [_paint(row.label.ljust(LABEL), BOLD, colour) + first, *(" " * LABEL + line for line in rest)]


def _paint(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text


def _joined(*blocks: list[str]) -> str:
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
