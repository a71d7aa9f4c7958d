"""Undoes what terminals, pagers, Markdown and log collectors did to a dump, and sorts its lines by process."""

import html
import re

from hangdoc.parse.stacks.stack import Gaps, Line, Source
from hangdoc.parse.stacks.wrapping import unwrap
from hangdoc.parse.text.clean import clean
from hangdoc.parse.text.lines import MAX_LINE

MAX_TEXT = 16 << 20
"""The most characters that are read. Of a longer text, half come from its start and half from its end."""
MAX_LINES = 400_000
"""The most lines that are read, likewise from both ends."""

_QUOTE = re.compile(r"(?:> ?){1,8}")
_PAGER = re.compile(
    r"-{2,3}Type (?:<\w{3,6}> )? ?(?:for more, q to quit, c to continue without paging--(?:c$)?"
    r"|to continue, or q (?:<return> )? ?to quit---)"
)
_TYPOGRAPHY = str.maketrans({"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"})
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|nbsp|#39|#x27);")
_HTML = re.compile(r"</?(?:pre|code|details|summary|p)>|<br ?/?>")
_ESCAPE = re.compile(r"\\([_*#<>\[\]`])")
_BOLD = re.compile(r"\*\*([a-z]\w{1,30})\*\*")
_LOGGER = re.compile(r"(?:[A-Z]{4,8} [\d-]{5,10} [\d:.,]{8,15}|[IWEF]\d{4} [\d:.]{8,15} \d{1,20}) \[?\S{1,200}:\d+\] ")
# Markdown outside a code fence runs lines together, and so do processes that share a terminal.
_RUN_ON = re.compile(
    r"""(?<=.)(?=Traceback\ \(most\ recent\ call\ (?:last|first)\):)
      | (?<=:)\ ?(?=Process\ [\w:-]{1,60}:)
      | (?<!\(Python\))(?<!\(C\))\ (?=File\ "[^"]{1,500}",\ line\ \d)
      | (?<!frame)\ (?=\#\d{1,5}\ (?:0x[0-9a-f]{8}|[\w:~]{1,200}\ \(\w{1,60}=))
      | \ (?=Thread\ \d{1,7}\ \((?:Thread\ 0x|LWP\ )|(?:Current\ t|T)hread\ 0x[0-9a-f]{8,16}\ \(most)
      | (?<!except)(?<!raise)(?<!,)\ (?=KeyboardInterrupt$)""",
    re.VERBOSE,
)
_MAY_RUN_ON = re.compile(r'.(?:Traceback \(|Process |File "|#\d|hread \d|KeyboardI)')


def split_sources(text: str, gaps: Gaps) -> dict[Source, list[Line]]:
    raw = _raw_lines(text, gaps)
    sources: dict[Source, list[Line]] = {}
    for number, whole in unwrap(raw):
        line = clean(_unmangle(whole).encode(errors="replace"))
        words = line.text.removeprefix("^C")
        if logger := _LOGGER.match(words):
            words = clean(words[logger.end() :].encode()).text
        lines = sources.setdefault(Source(line.source, line.rank), [])
        for part in _RUN_ON.split(words) if _MAY_RUN_ON.search(words) else [words]:
            if part := part.strip():
                short = part if len(part) <= MAX_LINE else f"{part[: MAX_LINE // 2]} {part[-MAX_LINE // 2 :]}"
                lines.append(Line(number, short))
    return sources


def _raw_lines(text: str, gaps: Gaps) -> list[tuple[int, str]]:
    half = MAX_TEXT // 2
    pieces = [(1, text)]
    if len(text) > MAX_TEXT:
        gaps.note(f"The text is too long: only its first and last {half >> 20} MiB were searched for stacks")
        pieces = [(1, text[:half]), (1 + text.count("\n", 0, len(text) - half), text[-half:])]
    lines = []
    for first, piece in pieces:
        split = re.split(r"\r?\n|\r", re.sub(r"\r{2,}", "\r", piece))
        for number, line in _both_ends(split, first, MAX_LINES // len(pieces), gaps):
            if quote := _QUOTE.match(line):
                line = line[quote.end() :]
            if "--Type" in line:
                line = _PAGER.sub("", line)
            if line:
                lines.append((number, line))
    return lines


def _both_ends(lines: list[str], first: int, most: int, gaps: Gaps) -> list[tuple[int, str]]:
    if len(lines) <= most:
        return list(enumerate(lines, first))
    half = most // 2
    gaps.note("The text has too many lines: its middle was not searched for stacks", first + half)
    return [*enumerate(lines[:half], first), *enumerate(lines[-half:], first + len(lines) - half)]


def _unmangle(line: str) -> str:
    if not line.isascii():
        line = line.translate(_TYPOGRAPHY)
    if "<" in line:
        line = _HTML.sub(" ", line)
    if "&" in line:
        line = _ENTITY.sub(lambda entity: html.unescape(entity[0]), line)
    if "\\" in line:
        line = _ESCAPE.sub(r"\1", line)
    if "**" in line:
        line = _BOLD.sub(r"__\1__", line).strip()
        if line.startswith("**") and line.endswith("**"):
            line = line[2:-2]
    return line
