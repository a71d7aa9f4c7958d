"""Compile regular expressions. Those that users write must not be able to hold hangdoc up.

Only the `regex` package can give a search a deadline. It takes 2 MiB, so it is loaded only for such a pattern.
"""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

PATTERN_SECONDS = 0.25
"""How long one search with a user's pattern may take."""
# The regex module writes a counted repeat out in full when it compiles one.
LARGEST_EXPANSION = 10_000
FORKS = {"multiprocess": "multiprocessing"}
"""The packages that are copies of a standard module, with the same files and functions."""


@cache
def built_in(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that ships with hangdoc. What it says of a module's folder holds for that module's fork."""
    for fork, original in FORKS.items():
        pattern = pattern.replace(f"{original}/", f"(?:{original}|{fork})/")
    return re.compile(pattern, re.MULTILINE)


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Compile a pattern of the user's."""
    import regex

    return regex.compile(pattern, regex.MULTILINE)


def pattern_fault(pattern: str) -> str | None:
    """Return what is wrong with a pattern, or None if it can be used."""
    import regex

    expansion = 1
    for count in regex.findall(r"(?<!\\)\{\s*(\d+)", pattern):
        expansion *= max(1, int(count))
    if expansion > LARGEST_EXPANSION:
        return f"its counted repeats multiply to more than the limit of {LARGEST_EXPANSION}"
    try:
        compiled(pattern)
    except (regex.error, RecursionError, ValueError) as error:
        return f"not a valid regular expression: {error}"
    return None
