"""Compile and check the regular expressions that users write, which must not be able to hold hangdoc up."""

from functools import lru_cache

import regex

PATTERN_SECONDS = 0.25
"""How long one search with a user's pattern may take."""
# The regex module writes a counted repeat out in full when it compiles one.
LARGEST_EXPANSION = 10_000


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.MULTILINE)


def pattern_fault(pattern: str) -> str | None:
    """Return what is wrong with a pattern, or None if it can be used."""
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
