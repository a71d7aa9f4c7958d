"""`py-spy dump --json`, a thread at a time, so that a dump that is cut off gives the threads before the cut."""

import bisect
import itertools
import json
import re

import msgspec

from hangdoc.model.snapshot import Frame
from hangdoc.parse.stacks import frames
from hangdoc.parse.stacks.stack import Dump, Gaps, Line, Stack
from hangdoc.parse.text.clean import printable

MAX_FAILURES = 8
"""How many attempts to decode may fail before the reader gives up. Each costs a pass over the text."""

_THREAD = re.compile(
    r'(\[ ?)?(?=\{ ?"(?:pid|thread_id|thread_name|os_thread_id|active|owns_gil|frames|process_info)" ?:)'
)


class _Frame(msgspec.Struct):
    name: str
    filename: str
    line: int = 0


class _Thread(msgspec.Struct):
    frames: list[_Frame]
    pid: int | None = None
    thread_id: int | None = None
    thread_name: str | None = None
    os_thread_id: int | None = None
    owns_gil: bool = False


def read(lines: list[Line], gaps: Gaps) -> list[Stack]:
    if not any('"frames"' in line.text for line in lines):
        return []
    text = " ".join(line.text for line in lines)
    starts = list(itertools.accumulate((len(line.text) + 1 for line in lines), initial=0))
    stacks: list[Stack] = []
    dump, position, failures = Dump(), 0, 0
    while failures < MAX_FAILURES and (found := _THREAD.search(text, position)):
        at = lines[bisect.bisect_right(starts, found.start()) - 1].number
        try:
            value, position = json.JSONDecoder().raw_decode(text, found.end())
        except (ValueError, RecursionError) as error:
            failures += 1
            position = max(getattr(error, "pos", 0), found.end() + 1)
            value = _up_to_last_frame(text[found.end() : position])
            gaps.note("py-spy's JSON is cut off or damaged, so frames or threads are missing", at)
        try:
            thread = msgspec.convert(value, _Thread, strict=False)
        except (msgspec.ValidationError, UnicodeError):
            if isinstance(value, dict) and "frames" in value:
                gaps.note("A thread in py-spy's JSON has fields of the wrong kind, and was left out", at)
            continue
        if found[1] or _id(thread.pid) != dump.pid:
            dump = Dump(_id(thread.pid))
        stack = Stack(at, dump, [_frame(frame) for frame in thread.frames], _id(thread.os_thread_id))
        stack.label = None if thread.thread_id is None else hex(thread.thread_id)
        stack.name, stack.has_gil = _plain(thread.thread_name or ""), thread.owns_gil
        stacks.append(stack)
    return stacks


def _up_to_last_frame(text: str) -> object:
    try:
        return json.loads(text[: text.rfind("}") + 1] + "]}")
    except (ValueError, RecursionError):
        return None


def _id(number: int | None) -> int | None:
    return number if number and 0 < number < 10**9 else None


def _plain(text: str) -> str:
    """Remove control characters, which JSON's escapes carry past the cleaning of lines."""
    return " ".join(printable(text[: frames.LONGEST_NAME].encode(errors="replace")).split())


def _frame(frame: _Frame) -> Frame:
    name, file, line = _plain(frame.name), _plain(frame.filename), str(_id(frame.line))
    native = re.search(r"\.(?:so(?:\.[\d.]+)?|c|cc|cpp|h)$", file) or name.startswith("0x")
    return frames.native(name, file, line) if native else frames.python(name, file, line)
