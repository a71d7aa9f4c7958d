"""Takes off a line whatever was added between the program and the reader."""

import contextlib
import functools
import json
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from hangdoc.formats.yaml_file import load_own

_TERMINAL_CODES = re.compile(
    r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|(?:\x1b|\ufffd|\^\[|#033)\[[0-9;?]*[A-Za-z]|\x1b\(B|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\u200b]"
)
# Browsers make telephone links of long numbers, and GitHub makes links of paths.
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\((?:tel|https?):(?:[^()\s]|\(\d+\)){1,400}\)")
_MAX_PREFIXES = 8


class Prefix(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    match: str


class Line(NamedTuple):
    text: str
    source: str | None = None
    rank: int | None = None


def printable(raw: bytes) -> str:
    return _TERMINAL_CODES.sub("", raw.decode(errors="replace")).rstrip()


def clean(raw: bytes) -> Line:
    """The program's own words, with single spaces, and the process that a prefix attributes them to."""
    text = printable(raw)
    if text.startswith('{"log":'):
        with contextlib.suppress(ValueError, RecursionError):
            text = printable(str(json.loads(text)["log"]).encode(errors="replace"))
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    text = " ".join(text.split()).strip("`\ufffd")
    sources: list[str] = []
    rank = None
    for _ in range(_MAX_PREFIXES):
        prefix = next(filter(None, (pattern.match(text) for pattern in _prefixes())), None)
        if not prefix:
            break
        named = prefix.groupdict()
        if named.get("rank"):
            rank = int(named["rank"])
        if named.get("source"):
            sources.append(named["source"])
        text = text[prefix.end() :]
    if rank is not None:
        sources.append(f"rank {rank}")
    return Line(text.strip("` "), ", ".join(sources)[:200] or None, rank)


@functools.cache
def _prefixes() -> tuple[re.Pattern[str], ...]:
    rules = load_own(Path(__file__).with_name("prefixes.yaml"), tuple[Prefix, ...])
    return tuple(re.compile(rule.match, re.ASCII) for rule in rules)
