"""Python's faulthandler, which pytest and many test runners also print on a timeout."""

import re

from hangdoc.parse.stacks import frames
from hangdoc.parse.stacks.stack import Dump, Gaps, Line, Stack

PATIENCE = 6
"""Lines without a frame after which the next frame belongs to another stack."""

_THREAD = re.compile(r"(?:(?:Current t|T)hread (0x[0-9a-f]{1,16})(?: \[(.{0,64})\])?|Stack) \(most recent call first\)")
_DUMP = re.compile(r"Timeout \([\d:.]+\)!|Fatal Python error: (.{0,40})")
_CRASHES = ("Segmentation fault", "Bus error", "Illegal instruction", "Floating")
_WITH_COMMA = re.compile(r'", ?line ?\S+,')


def read(lines: list[Line], gaps: Gaps) -> list[Stack]:
    stacks: list[Stack] = []
    dump, until = Dump(main_last=True), -1
    for index, line in enumerate(lines):
        if line.taken:
            continue
        if thread := _THREAD.match(line.text):
            stacks.append(Stack(line.number, dump, label=thread[1], name=thread[2] or ""))
            until, line.taken = index + PATIENCE, True
        elif start := _DUMP.match(line.text):
            dump, until = Dump(main_last=True), -1
            if (start[1] or "").startswith(_CRASHES):
                gaps.note("Python met a fatal signal: its stacks show a crash, and perhaps no hang", line.number)
        elif line.text.startswith("File") and not _has_comma(lines, index):
            if found := frames.python_at(lines, index):
                if index > until:
                    stacks.append(Stack(line.number, dump))
                stacks[-1].frames.append(found[0])
                until = index + PATIENCE
        elif line.text == "..." and index == until - PATIENCE + 1:
            gaps.note("Frames are missing from a stack", line.number)
    return stacks


def _has_comma(lines: list[Line], index: int) -> bool:
    """Return whether a comma follows the line number, as in a traceback. It may be wrapped onto a later line."""
    text = " ".join(line.text for line in lines[index : index + 4])
    return bool(_WITH_COMMA.match(text, max(text.find('",'), 0)))
