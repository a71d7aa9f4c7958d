"""Compare ages, which are the seconds since something happened, or None if it was never seen to."""

from collections.abc import Iterable

SAMPLING_LAG = 2.0
"""Seconds by which two things that happened together may be seen apart."""


def youngest(ages: Iterable[float | None]) -> float | None:
    """Return the least of the ages that are known."""
    return min((age for age in ages if age is not None), default=None)
