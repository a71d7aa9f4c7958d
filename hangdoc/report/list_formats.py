"""The list of incidents as text, as JSON, and as one page."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from hangdoc.formats.units import format_duration, plural
from hangdoc.formats.valid_text import encoded
from hangdoc.model.snapshot import Process
from hangdoc.report import incident_list, outcome, summary
from hangdoc.report.incident_list import Cause, Entry, Listed


class Cells(NamedTuple):
    """An incident's row, in the order of the text's columns."""

    when: str
    verdict: str
    lost: str
    outcome: str
    host: str
    job: str
    cause: str
    command: str
    path: str


HEADINGS = Cells("WHEN (UTC)", "VERDICT", "LOST", "OUTCOME", "HOST", "JOB", "CAUSE", "COMMAND", "PATH")


def as_text(listed: Listed) -> str:
    rows = [HEADINGS, *map(_cells, listed.incidents)]
    totals = [
        (format_duration(each.seconds_lost), plural(len(each.incidents), "incident"), each.fingerprint, each.title)
        for each in _costliest_first(listed)
    ]
    lines = [*_table(rows), "", f"{_total(listed)}. By cause:", *(f"  {line}" for line in _table(totals))]
    return "".join(f"{line}\n" for line in lines)


def as_json(listed: Listed) -> str:
    groups = [cause._asdict() for cause in incident_list.causes(listed)]
    return msgspec.json.format(encoded(groups), indent=1).decode() + "\n"


def as_page(listed: Listed, redacted: bool) -> str:
    """`listed` comes from `incident_list.for_page`."""
    from markupsafe import Markup

    from hangdoc.report import page

    causes = _costliest_first(listed)
    most = max((cause.seconds_lost for cause in causes), default=0) or 1
    return page.template("list.html").render(
        total=_total(listed),
        causes=[(each, format_duration(each.seconds_lost), round(100 * each.seconds_lost / most)) for each in causes],
        rows=[(entry, _cells(entry), _link(entry)) for entry in listed.incidents],
        redacted=redacted,
        style=Markup((page.ASSETS / "page.css").read_text()),
    )


def _cells(entry: Entry) -> Cells:
    return Cells(
        when=outcome.moment(entry.taken),
        verdict=entry.verdict,
        lost=format_duration(entry.seconds_lost),
        outcome=entry.outcome[-1].what if entry.outcome else "not recorded",
        host=entry.host,
        job=entry.job_id,
        cause=entry.fingerprint,
        command=summary.short_command(Process(0, command=entry.command)) if any(entry.command) else "",
        path=entry.path,
    )


def _link(entry: Entry) -> str:
    """Every sign is quoted, so that no folder's name makes it a link to anything but a file."""
    return quote(f"{entry.path}/report.html", errors="surrogateescape") if entry.path else ""


def _costliest_first(listed: Listed) -> list[Cause]:
    return sorted(incident_list.causes(listed), key=lambda cause: -cause.seconds_lost)


def _total(listed: Listed) -> str:
    lost = format_duration(incident_list.seconds_lost(listed.incidents))
    return f"{plural(len(listed.incidents), 'incident')}, {lost} lost"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[summary.plain(cell) or "-" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
