"""What a list says of each saved incident, read without the stacks that make up most of its file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.model.diagnosis import Verdict
from hangdoc.model.errors import HangdocError
from hangdoc.model.outcome import Outcome
from hangdoc.model.record import Record
from hangdoc.report import aliases, document, facts, outcome, secrets, store, summary


class Entry(Record, frozen=True):
    path: str
    taken: str
    verdict: Verdict
    title: str
    fingerprint: str
    command: tuple[str, ...]
    host: str
    job_id: str
    seconds_lost: float
    outcome: tuple[Outcome, ...]


class Listed(Record, frozen=True):
    incidents: tuple[Entry, ...]
    """Newest first."""
    users: tuple[tuple[str, str], ...]
    hosts: tuple[str, ...]
    """Both are those of all the incidents' environments, for a list that will be shared."""


class Cause(NamedTuple):
    """The incidents that have one fingerprint, or else none and one title, newest first."""

    fingerprint: str
    title: str
    seconds_lost: float
    incidents: list[Entry]


def read(paths: Iterable[Path]) -> tuple[Listed, list[str]]:
    """Return the incidents at these paths, which come oldest first, and why any could not be opened."""
    entries, faults = [], []
    users: dict[tuple[str, str], None] = {}
    hosts: dict[str, None] = {}
    for path in reversed(list(paths)):
        try:
            incident = store.load(path, document.outline_from_json)
        except HangdocError as error:
            faults.append(summary.plain(str(error)))
            continue
        diagnosis, process = incident.diagnosis, summary.subject(incident)
        entry = Entry(
            path=str(path),
            taken=incident.snapshot.taken,
            verdict=diagnosis.verdict,
            title=summary.title(incident),
            fingerprint=diagnosis.fingerprint,
            command=process.command or (process.name,) if process else (),
            host=facts.host(incident),
            job_id=facts.job_id(incident),
            seconds_lost=outcome.seconds_lost(incident),
            outcome=incident.outcome,
        )
        entries.append(entry)
        users |= dict.fromkeys(incident.environment.users)
        hosts |= dict.fromkeys((entry.host, *incident.environment.hosts))
    # A folder is named for its first report, and may since have been brought up to date.
    entries.sort(key=lambda entry: entry.taken, reverse=True)
    return Listed(tuple(entries), tuple(users), tuple(hosts)), faults


def without_secrets(listed: Listed) -> Listed:
    """Some may have been saved with `--no-redact`. Their paths stay as they are, so that they can be opened."""
    scrubbed = secrets.redact_record(listed)
    pairs = zip(scrubbed.incidents, listed.incidents, strict=True)
    return replace(scrubbed, incidents=tuple(replace(new, path=old.path) for new, old in pairs))


def for_page(listed: Listed, hides_names: bool) -> Listed:
    """Return the list with paths that lead from the current folder. One that would give a name away is left empty."""
    listed = replace(listed, incidents=tuple(replace(e, path=os.path.relpath(e.path)) for e in listed.incidents))
    if not hides_names:
        return listed
    shared = aliases.hide_names(listed, listed.users, listed.hosts)
    pairs = zip(shared.incidents, listed.incidents, strict=True)
    return replace(
        shared, incidents=tuple(new if new.path == old.path else replace(new, path="") for new, old in pairs)
    )


def causes(listed: Listed) -> list[Cause]:
    """Return the incidents by cause, beginning with the newest."""
    groups: dict[str, list[Entry]] = {}
    for entry in listed.incidents:
        groups.setdefault(entry.fingerprint or entry.title, []).append(entry)
    return [Cause(each[0].fingerprint, each[0].title, seconds_lost(each), each) for each in groups.values()]


def seconds_lost(entries: Iterable[Entry]) -> float:
    return round(sum((entry.seconds_lost for entry in entries), 0.0), 1)
