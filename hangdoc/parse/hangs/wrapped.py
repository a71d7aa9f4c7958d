"""Put together a long message that a terminal or an editor has broken into several lines."""

import re

NARROWEST = 60
"""No line that is shorter than this was broken for its length."""
MOST_PIECES = 3
"""How many lines on either side may belong to the message."""
_BEGINS_A_RECORD = re.compile(rb"[\[\t\r\n\x1b/>]|  | ?\d+: |\d{4}-\d\d|[IWEF]\d{4} |\(\S* ?pid=|[\w.]+Error\b")


def rejoined(block: bytes, start: int, end: int) -> list[bytes]:
    """Return the message around the line from `start` to `end`, or nothing if that line stands alone.

    It comes twice: as if it had been broken between words, and as if inside them.
    """
    first, last = start, end
    for _ in range(MOST_PIECES):
        if first and _goes_on(block, first - 1):
            first = block.rfind(b"\n", 0, first - 1) + 1
        if _goes_on(block, last):
            last = block.index(b"\n", last + 1)
    pieces = block[first:last].splitlines()
    return [b" ".join(pieces), b"".join(pieces)] if (first, last) != (start, end) else []


def _goes_on(block: bytes, newline: int) -> bool:
    """Return whether the line that ends here may go on in the next."""
    is_long = newline >= NARROWEST and block.find(b"\n", newline - NARROWEST, newline) < 0
    return is_long and newline + 1 < len(block) and not _BEGINS_A_RECORD.match(block, newline + 1)
