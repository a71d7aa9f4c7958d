"""Find what looks random in a text, whatever stands beside it, unless it is known to be harmless.

A stretch of text is random if drawing its characters from a hat explains it far better than the way in which
programmers spell names. That way is a table of how surprising each character is after each other.
"""

import math
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

from hangdoc.report.escapes import Span

SHORTEST = 12
"""Fewer characters than this cannot be told from an abbreviation."""
CONVINCING = 17.0
"""Bits by which chance must beat spelling."""
INSIDE_A_NAME = 32.0
"""Bits by which it must do so for a piece of a part, the rest of which reads as words."""
SIGN = 5.0
"""Bits that a sign counts against chance unless mixed case follows, since names and paths are full of signs."""
WORD, LOWER_CASE_OR_NUMBER = -4.0, 4.0
"""The bits at or below which a part beside a random stretch is a word or a number, and stays."""

_RUN = r"[A-Za-z\d_+/~!#$%^&*@?.-]"
_PART = re.compile(r"[A-Za-z0-9]+")
_HEX = re.compile(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|[\da-f]{12,}|[\dA-F]{12,}", re.ASCII)
_ROOTS = (
    "bin|data|dev|etc|gpfs|home|lib|lib64|lustre|mnt|nfs|nix|opt|proc|root|scratch|srv|sys|tmp|usr|var|work|workspace"
)
_HARMLESS = {
    "a path on this machine": rf"(?<![\w/+.-])(?:~|/(?:{_ROOTS}))/[\w./+@~-]+",
    "a file of code": r"(?<![\w./+@~-])(?!//|\d+/)[\w./+@~-]{1,400}\.(?:py[cxi]?|so|cc|cpp|cuh?|c|h|hpp|rs)(?![\w/-])",
    "an address": r"\b0x[\da-fA-F]{1,16}\b",
    "an address without 0x": r"(?<![\w-])(?:(?:0000)?(?:7f|5[56])[\da-f]{10}|ffff[\da-f]{8}(?:[\da-f]{4})?)\b",
    "a symbol": r"\b(?=\w{1,100}::)(?![\w:]{0,400}[^\W_]{20})(?:\w+::)+~?\w+",
    "a mangled symbol": r"(?<![\w-])_Z[A-Z\d]\w+",
    "a number": r"\b\d+\.\d+e[+-]?\d{1,3}\b",
    "a version": r"\bv?\d+(?:\.\d+)+(?:[.+-]?(?:a|b|rc|dev|post|cu|nv)\d+|-\d+|[.+-]g(?:it)?[\da-f]{7,12}){0,8}\b",
    "a shape": r"(?<![A-Za-z\d])(?:\d{1,6}x){1,8}(?:\d{1,6}|b?[fiu]\d{1,2})(?![A-Za-z\d])",
    "a time": r"\b\d{4}-?\d\d-?\d\dT[\d.-]{2,20}Z?\b",
    "a bar": r"x{8,}",  # As in the allocator's picture of its pool.
    "a network interface": r"\b(?:en|ib)(?:[Ppsfn]{1,2}\d{1,5}){1,5}\b",
    "a card": r"\b(?:GPU|MIG)-[\da-f-]{36}\b",
    "an incident's fingerprint": r"\bhd[\da-f]{10}\b",
}


def random_spans(text: str, shortest: int = SHORTEST) -> Iterator[Span]:
    """Yield where each random stretch of at least `shortest` characters starts and ends."""
    runs = re.compile(f"{_RUN}{{{shortest},}}", re.ASCII)
    if any(_in_run(run, shortest) for run in runs.findall(text)):
        text = re.sub("|".join(_HARMLESS.values()), lambda harmless: " " * len(harmless[0]), text, flags=re.ASCII)
        for run in runs.finditer(text):
            yield from ((run.start() + start, run.start() + end) for start, end in _in_run(run[0], shortest))


@lru_cache(maxsize=1024)
def _in_run(run: str, shortest: int) -> list[Span]:
    """Return the random stretches of a text without spaces. They are made of whole parts, and may overlap."""
    parts = list(_PART.finditer(run))
    evidence = [_evidence(part[0]) for part in parts]
    is_word = [_is_word(part[0], bits) for part, bits in zip(parts, evidence, strict=True)]
    found = [match.span() for match in _HEX.finditer(run) if not match[0].isdigit()]
    first, bits, reached = 0, 0.0, -1
    for index, part in enumerate(parts):
        if part[0] in (part[0].lower(), part[0].upper()):
            bits -= SIGN
        if bits <= 0 or (first == index - 1 and is_word[first]):
            first, bits = index, 0.0
        bits, length = bits + evidence[index], part.end() - parts[first].start()
        if evidence[index] > 0 and index > reached and length >= shortest and bits >= CONVINCING * shortest / SHORTEST:
            while first > reached + 1 and not is_word[first - 1]:
                first -= 1
            reached = index
            while reached + 1 < len(parts) and not is_word[reached + 1]:
                reached += 1
            found.append((parts[first].start(), parts[reached].end()))
    return found


def _is_word(part: str, evidence: float) -> bool:
    return evidence <= (LOWER_CASE_OR_NUMBER if re.fullmatch("[a-z]{3,}|[0-9]{2,}", part) else WORD)


def _evidence(part: str) -> float:
    """Return the bits by which chance beats spelling for these letters and digits, or for a convincing piece."""
    if part.isdigit():
        return 0.0
    letters = 26 if part.islower() or part.isupper() else 52
    chance, surprise = math.log2(letters if part.isalpha() else letters + 10), _surprise()
    each = [surprise[pair] - chance for pair in pairwise(f"_{part}")]
    best = max(accumulate(each, lambda so_far, bits: max(so_far, 0) + bits))
    return best if best >= INSIDE_A_NAME else sum(each)


@cache
def _surprise() -> dict[tuple[str, str], int]:
    _, columns, *rows = (Path(__file__).with_name("assets") / "letter_pairs.txt").read_text().splitlines()
    return {(row[0], second): int(bits, 16) for row in rows for second, bits in zip(columns[2:], row[2:], strict=True)}
