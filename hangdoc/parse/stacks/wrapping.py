"""Rejoins lines that a terminal cut at its width, in the middle of a word."""

import itertools
import re

NARROWEST = 40
_FRAME = re.compile(r' {0,8}(?:#\d+ |(?:\(\w+\) )?File "|(?:\* )?frame #)| {4}[\w.<>]+ \(')
_OTHER_START = re.compile(
    r" {2}|\t| ?#\d|\* thread|Thread \d|Current thread|TID \d|Traceback |Process |\(gdb\)|No (?:locals|symbol)|```"
    r"|[\w.]{0,200}(?:Error|Interrupt|Exception)\b"
)


def unwrap(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    width = _width(lines)
    if not width:
        return lines
    joined: list[tuple[int, list[str]]] = []
    last = 0
    for number, text in lines:
        # A space that fell in the last column is often trimmed.
        if last in (width, width - 1) and not _starts_anew(text):
            joined[-1][1].append(text if last == width else f" {text}")
        else:
            joined.append((number, [text]))
        last = len(text)
    return [(number, "".join(parts)) for number, parts in joined]


def _starts_anew(text: str) -> bool:
    return bool(_OTHER_START.match(text) or _FRAME.match(text))


def _width(lines: list[tuple[int, str]]) -> int | None:
    """Return the terminal's width: the length that no frame exceeds and that nearly all continued frames have.

    Return None if there is none, as after word wrap, which leaves ragged lines.
    """
    widest = max((len(text) for _, text in lines if _FRAME.match(text)), default=0)
    continued = [
        len(text)
        for (_, text), (_, after) in itertools.pairwise(lines)
        if _FRAME.match(text) and not _starts_anew(after)
    ]
    full = sum(length >= widest - 1 for length in continued)
    return widest if widest >= NARROWEST and full >= 2 and full >= 0.7 * len(continued) else None
