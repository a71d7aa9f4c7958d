"""Find the loops and the `except` clauses around a line of the job's source.

They are told by their indentation. Parsing a framework's whole module would cost tens of megabytes, and would fail on
the syntax of a Python newer than hangdoc's.
"""

import re
from typing import NamedTuple

from hangdoc.capture.cpython.source import read_source

HEADER = re.compile(r"\s*(?:async\s+)?(for|while|except|def|class)\b")
NO_STATEMENT = re.compile(r"\s*($|[#)\]}])")
WAY_OUT = re.compile(r"^[^#]*\b(break|return)\b", re.MULTILINE)
OVER_A_RANGE = re.compile(r"range\(")
WITHOUT_END = re.compile(r"\b(iter|count)\(|while (True|1)\b")


class Block(NamedTuple):
    keyword: str
    header: str
    lines: range
    has_way_out: bool
    """Whether it has a `break` or a `return`, as a loop that polls does."""

    @property
    def is_loop(self) -> bool:
        return self.keyword in ("for", "while")

    @property
    def counts_rounds(self) -> bool:
        """Whether it is a loop such as that over epochs, which goes on to a known end."""
        return self.keyword == "for" and bool(OVER_A_RANGE.search(self.header))

    @property
    def is_endless(self) -> bool:
        return bool(WITHOUT_END.search(self.header))

    def names(self, variable: str) -> bool:
        return variable in re.findall(r"\w+", self.header)

    def ends_by(self, counter: str) -> bool:
        """Return whether the loop goes over something, or tests this counter."""
        return self.keyword == "for" or self.names(counter)


def blocks_around(pid: int, file: str, line: int) -> list[Block] | None:
    """Return the blocks around a line within its function, innermost first; None if the source cannot be read."""
    lines = read_source(pid, file).decode(errors="replace").removeprefix("\ufeff").split("\n")
    if not 0 < line <= len(lines) or not lines[line - 1].strip():
        return None
    found, depth = [], len(lines[line - 1]) + 1
    for index in range(line - 1, -1, -1):
        if not NO_STATEMENT.match(lines[index]) and _indentation(lines[index]) < depth:
            depth, header = _indentation(lines[index]), HEADER.match(lines[index])
            if header and header[1] in ("def", "class"):
                break
            if header:
                end = _end(lines, index)
                way_out = bool(WAY_OUT.search("\n".join(lines[index:end])))
                found.append(Block(header[1], lines[index], range(index + 1, end + 1), way_out))
    return found


def _end(lines: list[str], header: int) -> int:
    """Return the index of the first line after a block."""
    depth = _indentation(lines[header])
    for index in range(header + 1, len(lines)):
        if not NO_STATEMENT.match(lines[index]) and _indentation(lines[index]) <= depth:
            return index
    return len(lines)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
