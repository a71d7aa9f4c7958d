"""Search a text as it would read without its colours and its escapes, however often it has been quoted."""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable

Span = tuple[int, int]

ESCAPED_BREAK = "\r"
"""Stands for an escaped line break, which unlike a real one may be inside a quoted string."""
_ESCAPE = re.compile(
    r"(?P<colour>(?:\x1b|\\{1,8}(?:x1b|033|u001b))\[[\d;]{0,40}m)"
    r"|\\{1,32}(?P<sign>[\"'/nrt])"
    r"|(?:%(?:25){0,3}|\\{1,8}(?:x|u00))(?P<code>2[2789BCF]|3[ACDEF]|40|5[BD]|7[BD])"
    r"|(?P<entity>&(?:quot|apos|lt|gt|amp|#34|#39|#x27);)",
    re.IGNORECASE,
)
"""An encoded space or `&` is left as it is, since it does not end a value."""


def spans_behind_escapes(text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """Return what `find` finds in the unescaped text, as places in `text`."""
    starts, ends, removed = [], [], [0]

    def unescape(escape: re.Match[str]) -> str:
        meaning = _meaning(escape)
        starts.append(escape.start() - removed[-1])
        ends.append(starts[-1] + len(meaning))
        removed.append(removed[-1] + len(escape[0]) - len(meaning))
        return meaning

    found = find(_ESCAPE.sub(unescape, text))
    return [
        (start + removed[bisect_right(ends, start)], end + removed[bisect_left(starts, end)]) for start, end in found
    ]


def _meaning(escape: re.Match[str]) -> str:
    if escape["sign"]:
        return {"n": ESCAPED_BREAK, "r": ESCAPED_BREAK, "t": "\t"}.get(escape["sign"], escape["sign"])
    if escape["code"]:
        return chr(int(escape["code"], 16))
    return html.unescape(escape["entity"] or "")[:1]
