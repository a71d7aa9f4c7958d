"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from hangdoc.diagnose.threads.ranks import spans
from hangdoc.model.diagnosis import Incident
from hangdoc.model.snapshot import Process
from hangdoc.report import charts, facts, gfm, outcome, stacks, summary, wait_picture

ASSETS = Path(__file__).with_name("assets")
MOST_STACKS = 2000
DEEPEST = 300
MOST_COLUMNS = 4
DEEPEST_IN_COLUMN = 9


class Column(NamedTuple):
    """Ranks whose main threads have the same Python stack."""

    heading: str
    whereabouts: str
    lines: list[tuple[stacks.Line, bool]]
    """Each line of the stack, with whether every column has it."""
    odd: bool


def render(incident: Incident) -> str:
    groups = stacks.groups(incident)
    script, style = ((ASSETS / name).read_text() for name in ("page.js", "page.css"))
    return template().render(
        diagnosis=incident.diagnosis,
        incident=incident,
        title=summary.title(incident),
        headline=summary.headline(incident),
        rows=summary.rows(incident),
        excerpts=summary.excerpts(incident),
        columns=_columns(incident),
        picture=wait_picture.picture(incident),
        history=charts.history(incident),
        time_spent=charts.time_spent(incident),
        pools=charts.pools(incident),
        groups=groups[:MOST_STACKS],
        more_groups=len(groups[MOST_STACKS:]),
        timeline=facts.timeline(incident),
        done=outcome.lines(incident),
        form=facts.form(incident),
        gaps=summary.gaps(incident),
        search=summary.search_link(incident.diagnosis),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
    )


@cache
def template(name: str = "page.html") -> jinja2.Template:
    def as_text(value: object) -> object:
        return summary.clip(value, 4000) if type(value) is str else value

    environment = jinja2.Environment(
        autoescape=True, finalize=as_text, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["unquoted"] = lambda text: text.replace("`", "")
    environment.tests["web_link"] = gfm.WEB_LINK.fullmatch
    environment.globals |= {"card": wait_picture, "plot": charts, "DEEPEST": DEEPEST}
    return environment.from_string((ASSETS / name).read_text())


def _columns(incident: Incident) -> list[Column]:
    """Group the ranks by stack, leaving out launchers, which have no rank, and workers that inherited one."""
    snapshot = incident.snapshot
    pythons = {process.pid: process for process in snapshot.processes if process.python and process.threads}
    ranks = [p for p in pythons.values() if p.rank is not None and pythons.get(p.ppid, Process(0)).rank != p.rank]
    if not ranks and incident.diagnosis.ranks:
        parents = {process.ppid for process in pythons.values()}
        ranks = [process for process in pythons.values() if process.pid not in parents]
    alike: dict[tuple[stacks.Line, ...], list[Process]] = {}
    for process in ranks:
        frames = process.threads[0].frames
        lines = stacks.frame_lines(tuple(frame for frame in frames if frame.kind == "python") or frames)
        shown = [line for index, line in enumerate(lines) if index < 3 or line.kind == "user"]
        alike.setdefault(tuple(shown[:DEEPEST_IN_COLUMN]), []).append(process)
    if len(ranks) < 2:
        return []
    ordered = sorted(alike.items(), key=lambda group: -len(group[1]))
    # The largest group, and the smallest ones, among which is the rank to look at.
    ordered = ordered[:1] + ordered[1:][1 - MOST_COLUMNS :]
    columns = []
    for stack, members in ordered:
        numbers = [process.pid if process.rank is None else process.rank for process in members]
        noun = ("Process", "Processes") if members[0].rank is None else ("Rank", "Ranks")
        whereabouts = summary.identity(snapshot, members[0]) + (" and others" if len(members) > 1 else "")
        marked = [(line, len(alike) > 1 and all(line in other for other in alike)) for line in stack]
        odd = len(members) < len(ordered[0][1])
        columns.append(Column(f"{noun[len(members) > 1]} {spans(numbers)}", whereabouts, marked, odd))
    return columns
