"""Guess from a saved log's everyday words what went wrong, where it holds no message that hangdoc knows.

A guess is never made of a live job's output, since a memory failure there can be a reason to end the job.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hangdoc.formats.units import parse_size
from hangdoc.formats.yaml_file import load_own
from hangdoc.model.collectives import HangLine
from hangdoc.model.memory import OomEvent, Severity
from hangdoc.parse.oom.patterns import Report, patterns
from hangdoc.parse.text.clean import Line, clean

_LAST_LINES = 300
"""How far back from a log's end a guess looks. A job that went on for longer had got past the trouble."""
_THE_END = 3
"""A log goes no further than a line that is among its last so many."""
_LONGEST_LINE = 1000
_LONGEST_MESSAGE = 300


class Shortage(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    severity: Severity
    match: str
    examples: tuple[str, ...]


class Hang(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    finding: str
    match: str
    examples: tuple[str, ...]
    about: str = ""
    waiting: bool = False


class Wording(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    terms: dict[str, str]
    not_a_report: str
    hedge: str
    harmless: str
    memory: tuple[Shortage, ...]
    devices: dict[str, str]
    request: str
    outside: str
    hangs: tuple[Hang, ...]


@cache
def wording() -> Wording:
    return load_own(Path(__file__).with_suffix(".yaml"), Wording)


def add_guesses(events: list[OomEvent], hangs: list[HangLine], end: bytes) -> tuple[list[OomEvent], list[HangLine]]:
    """Return what was recognised in a log, with what its `end` suggests where that explains nothing."""
    if any(map(_explains, events)):
        return events, hangs
    lines = _reports(end)
    if not any(event.is_failure for event in events):
        events = _with_memory_failure(events, lines)
    if not hangs and not any(map(_explains, events)) and (hang := _hang(lines)):
        hangs = [hang]
    return events, hangs


def _explains(event: OomEvent) -> bool:
    """A bare SIGKILL does not explain a log, since a program that gives up on a hang may kill itself."""
    return event.is_failure and (event.is_guess or not (event.severity == "kill" and event.presumed))


def _reports(end_of_log: bytes) -> list[Line]:
    """Return the last lines in which a program may be telling what has happened to it."""
    lines = (clean(raw[:_LONGEST_LINE]) for raw in end_of_log.splitlines()[-_LAST_LINES:])
    ignored = (*patterns().ignore, _compiled(wording().not_a_report))
    return [line for line in lines if line.text and not any(pattern.search(line.text) for pattern in ignored)]


def _with_memory_failure(warnings: Sequence[OomEvent], lines: Sequence[Line]) -> list[OomEvent]:
    """Return the events of a log in which only warnings were recognised, with the failure that it may tell of."""
    last = _known(lines[-1]) if lines and warnings else None
    if last and last.may_be_fatal:
        return [*warnings[:-1], replace(warnings[-1], severity="error", presumed=True, library=None)]
    return [*warnings, *filter(None, [_failure(lines)])]


def _failure(lines: Sequence[Line]) -> OomEvent | None:
    """Return one presumed failure for all the lines that tell of a lack of memory, or None if none does."""
    told = list(_shortages(lines))
    if not told:
        return None
    (first, severity), texts = told[0], [line.text for line, _ in told]
    event = OomEvent(severity, presumed=True, message=first.text[:_LONGEST_MESSAGE])
    event = replace(event, source=first.source, rank=first.rank)
    if severity == "kill":
        return event
    devices = (name for text in texts for name, words in wording().devices.items() if _compiled(words).search(text))
    return replace(event, device=next(devices, None), requested_bytes=next(_requests(texts), None))


def _hang(lines: Sequence[Line]) -> HangLine | None:
    """Return the line that tells best of a wait that did not end, or None if none does."""
    own = [line for line in lines if not _compiled(wording().outside).search(line.text)]
    for kind in wording().hangs:
        for line in own[-_THE_END:] if kind.waiting else own:
            if _compiled(kind.about).search(line.text) and _states(kind.match, line.text):
                return HangLine(kind.finding, line.rank)
    return None


def _shortages(lines: Sequence[Line]) -> Iterator[tuple[Line, Severity]]:
    for line in lines:
        kind = next((kind for kind in wording().memory if _states(kind.match, line.text)), None)
        # A message that hangdoc knows, and took for no failure, is a harmless one. So is one that says so itself.
        if kind and not _known(line) and not _compiled(wording().harmless).search(line.text):
            yield line, kind.severity


def _known(line: Line) -> Report | None:
    return next((report for report in patterns().reports if report.pattern.search(line.text)), None)


def _requests(texts: Sequence[str]) -> Iterator[int]:
    for match in filter(None, map(_compiled(wording().request).search, texts)):
        with suppress(ValueError):
            yield parse_size(match["size"])


def _states(pattern: str, text: str) -> bool:
    """Return whether the line says this as a fact."""
    match = _compiled(pattern).search(text)
    return match is not None and not _compiled(wording().hedge).search(text, 0, match.start())


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    for name, term in wording().terms.items():
        pattern = pattern.replace(f"<{name}>", f"(?:{term})")
    return re.compile(pattern, re.ASCII | re.IGNORECASE)
