"""One numbered frame, which may be wrapped or cut short.

No brackets are counted to find where the name ends: Markdown eats some, and string values hold others.
"""

import re

from hangdoc.model.snapshot import Frame
from hangdoc.parse.stacks import frames

# GitHub turns `#12` into `owner/repo#12` or an address, and the `#` at the start of a line into a heading.
NUMBER = re.compile(
    r"(?:[\w./-]{0,140}# ?|https://github\.com/[\w./-]{1,140}/(?:issues|pull)/|(?=\d{1,6} 0x[0-9a-f]{8,16} in ))"
    r"(?P<number>\d{1,6})(?: |$)"
)
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{1,16}\b(?:\s(?P<gdb>in\b)|\s- 1\b)?\s?")
_NO_ARGUMENTS = re.compile(r"\s\((?:\.\.\.)?\)(?=\s(?:from|at)\b|$| <-| #| //)", re.MULTILINE)
_PLACE = r"\)\s(?:from\s(?P<library>\S{1,1000})|at\s(?P<file>[^\s:]{1,1000}):(?P<line>\d{1,9}))"
_PLACE_AT_END, _PLACE_ANYWHERE = re.compile(_PLACE + "$", re.MULTILINE), re.compile(_PLACE)
_BARE_PLACE = re.compile(
    r"(?:^| )(?:(?:-|from) (?P<library>[/\[]\S*)|(?:at )?(?P<file>[^\s:]+):(?P<line>\d{1,9})(?::\d+)?)$"
)
_JOURNAL_PLACE = re.compile(r" \(([\w./+-]{1,500})(?: \+ 0x[0-9a-f]+)?\)$")
_PYTHON = re.compile(r"Frame\s0x[0-9a-f]+,\sfor\sfile\s([^,\n]{1,1000}),\sline\s(\d{1,9}),\sin\s(\S*)")
_IDENTIFIER = re.compile(r"[A-Za-z_][\w:~]*(?:[<(].*)?")
MAX_WRAPS = 8
_EVALUATORS = ("PyEval_EvalFrame", "_PyEval_EvalFrame")


def parse(first: str, following: list[str], expected: bool) -> Frame | None:
    """Parse a frame from `first`, the text after its number, and the lines that it may be wrapped onto.

    Prose has numbers too, so a bare name counts only where a frame is `expected`.
    """
    if first.startswith("<signal handler called>"):
        return Frame("native", "<signal handler called>")
    text = "\n".join([first, *following])
    address = _ADDRESS.match(text)
    begin = address.end() if address else 0
    if python := _PYTHON.match(text, begin):
        return frames.python(python[3], python[1], python[2])
    ends = [found.start() for found in (frames.VALUES.search(text, begin), _NO_ARGUMENTS.search(text, begin)) if found]
    from_gdb = not address or address["gdb"]
    if ends and from_gdb and _one_name(name := text[begin : min(ends)], bool(address)):
        if name.startswith(_EVALUATORS) and (python := _PYTHON.search(text, begin, min(ends) + 1200)):
            return frames.python(python[3], python[1], python[2])
        place = _PLACE_AT_END.search(text, min(ends)) or _PLACE_ANYWHERE.search(first, min(ends))
        return _frame(" ".join(name.split()), place)
    name = first[begin:] if from_gdb else _unwrapped(first[begin:], following)
    if not from_gdb and (library := _JOURNAL_PLACE.search(name)):
        return frames.native(name[: library.start()], library[1])
    if address or (expected and _IDENTIFIER.fullmatch(name)):
        place = _BARE_PLACE.search(name)
        return _frame(name[: place.start()] if place else name, place)
    return None


def _unwrapped(first: str, following: list[str]) -> str:
    """Join the following lines on for as long as the frame is plainly unfinished: eu-stack marks no end of one."""
    text = first
    for after in [*following[:MAX_WRAPS], ""]:
        unbalanced = text.count("(") > text.count(")") or text.count("<") > text.count(">") + text.count(" ::")
        if text not in ("", "void") and not unbalanced and not text.endswith("-"):
            return text
        text = f"{text} {after}".strip()
    return first


def _one_name(text: str, has_address: bool) -> bool:
    """Whether this is a name, wrapped where it has spaces, rather than a cut-off frame and the prose below it."""
    outside = re.split(r"[<(]", text.strip(), maxsplit=1)[0]
    return bool(outside or text.strip()) and len(outside.split()) <= (4 if has_address else 2)


def _frame(name: str, place: re.Match[str] | None) -> Frame:
    return frames.native(name, place["library"] or place["file"], place["line"]) if place else frames.native(name)
