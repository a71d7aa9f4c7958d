"""Frames as the text that patterns are matched against: `path/file.py:function` and `library!function`."""

import re
import time
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from hangdoc.formats.patterns import PATTERN_SECONDS, built_in, compiled
from hangdoc.model.snapshot import Frame

LONGEST_LABEL = 1000
# What a compiler appends to the copies that it makes of a function.
CLONE = re.compile(r"(\.(lto_priv|constprop|isra|part|cold|llvm|localalias)(\.\d+)?)+$")
ALL_PATTERNS_SECONDS = 2.0
"""Seconds that all the user's patterns may take together on one set of labels."""


class CutOff(Exception):
    """A pattern ran out of time."""


def label(frame: Frame) -> str:
    if frame.kind == "python":
        text = f"{frame.file or ''}:{bare_name(frame)}"
    else:
        function = CLONE.sub("", frame.function)
        text = f"{(frame.file or '').rpartition('/')[2].removesuffix(' (deleted)')}!{function}"
    return text[:LONGEST_LABEL].replace("\n", " ")


def bare_name(frame: Frame) -> str:
    """Return a Python function's name without its class, which only some versions give: `run` for `Thread.run`."""
    return frame.function.rpartition(".")[2]


class Labels:
    """The distinct labels of one snapshot. Each pattern passes over them once, however many threads share them."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._labels = list(labels)
        self._text = "\n".join(self._labels)
        self._ends = list(accumulate(len(label) + 1 for label in self._labels))
        self._found: dict[str, frozenset[str]] = {}
        self._limited_seconds = 0.0

    def matching(self, pattern: str, limited: bool = False) -> frozenset[str]:
        """Return the labels that the pattern matches.

        A `limited` pattern, one that a user wrote, raises CutOff if it runs out of time.
        """
        if pattern not in self._found:
            began = time.monotonic()
            try:
                self._found[pattern] = frozenset(self._scan(pattern, began + PATTERN_SECONDS if limited else None))
            except TimeoutError:
                raise CutOff(pattern) from None
            finally:
                if limited:
                    self._limited_seconds += time.monotonic() - began
        return self._found[pattern]

    def _scan(self, pattern: str, deadline: float | None) -> Iterable[str]:
        position = 0
        while position < len(self._text) and (span := self._search(pattern, self._text, position, deadline)):
            index = bisect_right(self._ends, span[0])
            position = self._ends[index]
            # A class such as [^x] can run on into the next label.
            if span[1] < position or self._search(pattern, self._labels[index], 0, deadline):
                yield self._labels[index]

    def _search(self, pattern: str, text: str, position: int, deadline: float | None) -> tuple[int, int] | None:
        """Return the span of the next match."""
        if deadline is None:
            own = built_in(pattern).search(text, position)
            return own.span() if own else None
        timeout = deadline - time.monotonic()
        if timeout <= 0 or self._limited_seconds > ALL_PATTERNS_SECONDS:
            raise TimeoutError
        match = compiled(pattern).search(text, position, timeout=timeout)
        return match.span() if match else None
