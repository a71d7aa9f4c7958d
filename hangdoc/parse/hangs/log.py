"""The streaming reader of the messages that tell of a hang, behind both the live watch and `analyze`."""

import copy
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hangdoc.formats.patterns import built_in
from hangdoc.formats.yaml_file import load_own
from hangdoc.model.collectives import HangLine
from hangdoc.parse.hangs.wrapped import rejoined
from hangdoc.parse.text.clean import clean, printable
from hangdoc.parse.text.lines import LineBuffer, Transcoder, shorten

MOST_LINES = 50_000
MOST_NAMED = 4096
FOLLOWED_FOR = 3
"""A list of ranks is over after this many lines that add nothing to it."""
# A launcher's prefix has the rank in the whole job. A message's own is the rank in its group.
RANK_IN_JOB = r"\[rank(\d{1,7})\]"
RANK_IN_MESSAGE = r"\[(?:PG (?:ID )?(?P<id>\w+)(?: PG GUID (?P<name>\w+))? ?(?:\(\w*\))? )?Rank (?P<rank>\d{1,7})\]"
NUMBERS = ("number", "elements", "enqueued", "completed")

Key = tuple[str, int | None, str]


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    trigger: str
    match: str
    examples: tuple[str, ...]
    then: str = ""
    withdraws: str = ""
    finding: str = ""


class Messages(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    triggers: tuple[str, ...]
    messages: tuple[Message, ...]


class Found(NamedTuple):
    message: Message
    match: re.Match[str]


@cache
def known() -> Messages:
    return load_own(Path(__file__).with_name("messages.yaml"), Messages)


class HangLog:
    """Reads one stream of output, and keeps one line of each kind for each rank and group."""

    def __init__(self) -> None:
        self._transcoder, self._buffer = Transcoder(), LineBuffer()
        self._lines: dict[Key, tuple[HangLine, float | None]] = {}
        self._listing: tuple[Key, str] | None = None
        """The message whose list of ranks may go on in the next line, and the pattern for that."""
        self._lines_left = 0
        self._now: float | None = None

    def feed(self, data: bytes, now: float | None = None) -> None:
        """`now` is the moment at which this was printed, if that is known."""
        block, self._now = self._buffer.complete(self._transcoder.convert(data)), now
        position = 0
        for start in [*_triggered_lines(block), len(block)]:
            while position < start and self._listing:
                position = self._read_line(block, position)
            if position <= start < len(block):
                position = self._read_line(block, start)

    def lines(self) -> list[tuple[HangLine, float | None]]:
        """Return each message with its moment, including whatever an unfinished last line says so far."""
        if self._buffer.unfinished and (self._listing or _triggered_lines(self._buffer.unfinished)):
            finished = copy.copy(self)
            finished._lines = dict(self._lines)
            finished._read_line(self._buffer.unfinished + b"\n", 0)
            return list(finished._lines.values())
        return list(self._lines.values())

    def _read_line(self, block: bytes, start: int) -> int:
        end = block.index(b"\n", start)
        raw = shorten(block[start:end])
        text = _words(raw)
        if best := _message_in(text):
            text = text[best.match.end() :]
        for whole in map(shorten, rejoined(block, start, end)):
            found = _message_in(_words(whole))
            if found and _says_more(found, best):
                best, raw = found, whole
        if best:
            self._note(best.message, best.match, raw)
        if self._listing and text:
            self._follow(*self._listing, text)
        return end + 1

    def _note(self, message: Message, match: re.Match[str], raw: bytes) -> None:
        fields, self._listing = match.groupdict(""), None
        in_job, in_message = (built_in(pattern).search(match.string) for pattern in (RANK_IN_JOB, RANK_IN_MESSAGE))
        rank = int(in_job[1]) if in_job else int(in_message["rank"]) if in_message else clean(raw).rank
        group = fields.get("group") or (in_message and (in_message["name"] or in_message["id"])) or ""
        if message.withdraws:
            self._lines.pop((message.withdraws, rank, group), None)
            return
        number, elements, enqueued, completed = (int(fields[name]) if fields.get(name) else None for name in NUMBERS)
        named = _ranks(fields.get("named", ""))
        line = HangLine(
            message.id, rank, group, number, fields.get("operation", ""), elements, enqueued, completed, named
        )
        key = (message.id, rank, f"{group} {number}" if message.finding == "xid" else group)
        if key in self._lines and number is not None and (first := self._lines[key][0]).number is not None:
            line = min(first, line, key=lambda each: each.number or 0)  # The later ones were queued behind it.
        if key in self._lines or len(self._lines) < MOST_LINES:
            self._lines[key] = line, self._now
            self._listing, self._lines_left = (key, message.then) if message.then else None, FOLLOWED_FOR + 1

    def _follow(self, key: Key, pattern: str, text: str) -> None:
        line, moment = self._lines[key]
        # One message names the first task that arrived, which is not at fault.
        found = [] if "first task at the barrier" in text else built_in(pattern).findall(text)
        self._lines[key] = replace(line, named=(*line.named, *_ranks(" ".join(found)))[:MOST_NAMED]), moment
        self._lines_left = FOLLOWED_FOR if found else self._lines_left - 1
        if not self._lines_left:
            self._listing = None


def _words(raw: bytes) -> str:
    return " ".join(printable(raw).split())


def _message_in(text: str) -> Found | None:
    for message in known().messages:
        if message.trigger in text and (match := built_in(message.match).search(text)):
            return Found(message, match)
    return None


def _says_more(whole: Found, part: Found | None) -> bool:
    return not part or (whole.message is part.message and len(whole.match[0]) > len(part.match[0]))


def _ranks(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\b\d{1,7}\b", text)[:MOST_NAMED])


def _triggered_lines(block: bytes) -> list[int]:
    """Return where the lines that hold a trigger start."""
    starts = set()
    for trigger in _triggers() if block else ():
        found = block.find(trigger)
        while found >= 0:
            starts.add(block.rfind(b"\n", 0, found) + 1)
            end = block.find(b"\n", found)
            found = block.find(trigger, end) if end >= 0 else -1
    return sorted(starts)


@cache
def _triggers() -> tuple[bytes, ...]:
    return tuple(trigger.encode() for trigger in known().triggers)
