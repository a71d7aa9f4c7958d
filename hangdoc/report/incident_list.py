"""Saved incidents, grouped by fingerprint."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from hangdoc.formats.units import plural
from hangdoc.model.errors import HangdocError
from hangdoc.report import store, summary


class Entry(NamedTuple):
    path: str
    taken: str
    verdict: str
    title: str


def grouped(paths: Iterable[Path]) -> tuple[dict[str, list[Entry]], list[str]]:
    """Group incidents by fingerprint, newest first, and say why any could not be opened. `paths` come oldest first."""
    groups: dict[str, list[Entry]] = {}
    faults = []
    for path in reversed(list(paths)):
        try:
            incident = store.load(path)
        except HangdocError as error:
            faults.append(summary.plain(str(error)))
            continue
        diagnosis = incident.diagnosis
        entry = Entry(str(path), incident.snapshot.taken, diagnosis.verdict, summary.title(incident))
        groups.setdefault(diagnosis.fingerprint, []).append(entry)
    return groups, faults


def as_text(groups: dict[str, list[Entry]]) -> str:
    lines = []
    for fingerprint, entries in groups.items():
        name = f"{fingerprint}  {entries[0].title}" if fingerprint else "No fingerprint"
        lines.append(f"{name}: {plural(len(entries), 'incident')}")
        lines += [f"  {entry.taken[:19].replace('T', ' ')}  {entry.verdict:10}  {entry.path}" for entry in entries]
    return "".join(summary.plain(line) + "\n" for line in lines)


def as_json(groups: dict[str, list[Entry]]) -> str:
    listed = [
        {"fingerprint": fingerprint, "incidents": [e._replace(path=summary.plain(e.path))._asdict() for e in entries]}
        for fingerprint, entries in groups.items()
    ]
    return msgspec.json.format(msgspec.json.encode(listed), indent=1).decode() + "\n"
