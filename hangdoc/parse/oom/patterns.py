"""Loads `patterns.yaml`."""

import functools
import re
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from hangdoc.formats.yaml_file import load_own

Stage = Literal["warning", "allocator", "kernel", "exception", "echo", "kill"]
Pattern = re.Pattern[str]


class Trigger(NamedTuple):
    letters: bytes
    pattern: re.Pattern[bytes]
    """Matches the word, where it counts, and the rest of its line."""


class WrittenReport(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A kind of line that says memory ran short, as the file gives it."""

    library: str
    stage: Stage
    match: str
    example: str
    presumed: bool = False
    first: bool = False
    device: str = ""
    may_be_fatal: bool = False
    shares: Literal["", "allocator", "exception"] = ""


class Report(WrittenReport, frozen=True, kw_only=True):
    pattern: Pattern
    """Its `match`, compiled."""


class Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    triggers: dict[str, str]
    terms: dict[str, str]
    ignore: tuple[str, ...]
    chained: str
    other_kill: str
    other_shortage: str
    reports: tuple[WrittenReport, ...]
    facts: tuple[str, ...]
    dump: tuple[str, ...]
    device_limit: str
    dtypes: dict[str, tuple[str, int]]


class Patterns(NamedTuple):
    ignore: tuple[Pattern, ...]
    chained: Pattern
    other_kill: Pattern
    other_shortage: Pattern
    reports: tuple[Report, ...]
    facts: tuple[Pattern, ...]
    dump: tuple[Pattern, ...]
    device_limit: Pattern


@functools.cache
def _document() -> Document:
    return load_own(Path(__file__).with_suffix(".yaml"), Document)


@functools.cache
def triggers() -> tuple[Trigger, ...]:
    return tuple(
        Trigger(word.replace(" ", "").encode(), re.compile(f"{word}{test}.*".encode()))
        for word, test in _document().triggers.items()
    )


@functools.cache
def patterns() -> Patterns:
    document = _document()

    def build(pattern: str) -> Pattern:
        for name, term in document.terms.items():
            pattern = pattern.replace(f"<{name}>", f"(?:{term})")
        return re.compile(pattern, re.ASCII)

    return Patterns(
        ignore=tuple(map(build, document.ignore)),
        chained=build(document.chained),
        other_kill=build(document.other_kill),
        other_shortage=build(document.other_shortage),
        reports=tuple(Report(**msgspec.structs.asdict(rule), pattern=build(rule.match)) for rule in document.reports),
        facts=tuple(map(build, document.facts)),
        dump=tuple(map(build, document.dump)),
        device_limit=build(document.device_limit),
    )


def dtype(name: str) -> tuple[str, int | None]:
    """A type's usual name, and the bytes of one element where that is fixed."""
    if known := _document().dtypes.get(name):
        return known
    bits = re.fullmatch(r"[a-z]+(8|16|32|64|128)(?:_e\w+)?", name)
    return name, int(bits[1]) // 8 if bits else None


def captured(match: re.Match[str]) -> dict[str, str]:
    return {name: text for name, text in match.groupdict().items() if text is not None}
