"""Threads grouped by stack, those that matter first, and their frames as short lines."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from hangdoc.diagnose.diagnosis import job_of
from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.stacks import users_frames
from hangdoc.formats.units import plural
from hangdoc.model.diagnosis import Incident
from hangdoc.model.snapshot import Frame
from hangdoc.report.summary import clip

LONGEST_NAME = 160
LONGEST_PATH = 120
MOST_NAMED = 3
_LIBRARY_PATH = re.compile(r".*(?:-packages|/lib(?:64)?/python\d[\d.]*t?)/")
_OPERATOR = re.compile(r"operator ?(?:<=>|<<=?|>>=?|->|\(\)|[<>]=?)")
_WAIT = re.compile(
    r"take_gil|PyThread_acquire|pthread_(mutex|rwlock|(clock|timed)?join)|malloc|signal handler|__restore_rt"
)
_GLUE = re.compile(
    r"_?Py(Eval_(?!Restore|Acquire)|Object_(Call|Vectorcall|FastCall|MakeTpCall)|C?Function_|Method|Vectorcall|Run_)"
    r"|(call_function|fast_function|function_code_fastcall|method_vectorcall|cfunction_|do_call|run_mod|run_eval|pyrun_)"
    r"|pymain_|ffi_call|execute_native_thread_routine"
    r"|(\w+ )?std::(_Function_handler|__invoke|function<|thread::_)|(\w+ )?pybind11::(cpp_function|detail)"
)


class Line(NamedTuple):
    kind: Literal["user", "python", "native", "glue", "note"]
    function: str
    place: str = ""


@dataclass
class Group:
    job: Job
    position: int | None
    """Its index in the chain of waits, or None if it is not in the chain."""
    nodes: list[Node] = field(default_factory=list)

    @property
    def idle(self) -> bool:
        return self.position is None and (self.nodes[0].in_background or not self.nodes[0].stack.frames)

    @property
    def names(self) -> list[str]:
        return [clip(words.who(self.job, node), 80) for node in self.nodes]

    @property
    def heading(self) -> str:
        names = ", ".join(self.names[:MOST_NAMED])
        more = sum(node.task.alike if node.task else 1 for node in self.nodes) - len(self.nodes[:MOST_NAMED])
        return f"{names} and {more} more" if more > 0 else names

    @property
    def waits(self) -> str:
        snapshot = self.job.snapshot
        if snapshot.ended:
            return "at the last look before the end"
        return clip(words.waits(self.job, self.nodes[0]), 300) if snapshot.live else ""

    def lines(self, deepest: int, whole: bool = False) -> list[Line]:
        """Return the stack in about `deepest` lines. Unless `whole`, leave out the code that only passes calls on."""
        stack = self.nodes[0].stack
        python = next((index for index, frame in enumerate(stack.frames) if frame.kind == "python"), len(stack.frames))
        # Of the layers of one native wait, the outermost says it all.
        start = 0 if whole or not stack.telling else max(0, min(python, stack.telling[0]) - 1)
        start = next((index for index in range(start) if _WAIT.search(stack.frames[index].function)), start)
        found = frame_lines(stack.frames[start:], whole)
        if len(found) > deepest:
            outer = deepest // 3
            cut = len(found) - deepest
            users = [line for line in found[deepest - outer : -outer] if line.kind == "user"][:3]
            found[deepest - outer : -outer] = [
                Line("note", f"… {plural(cut, 'frame')}{', among them' if users else ''}"),
                *users,
            ]
        return found or [Line("note", "no frames were read")]


def groups(incident: Incident) -> list[Group]:
    job = job_of(incident.snapshot)
    positions = {(link.pid, link.tid): index for index, link in reversed(list(enumerate(incident.diagnosis.chain)))}
    found: dict[object, Group] = {}
    nodes = [*job.nodes, *(task for task in job.tasks if task.stack.users or (task.pid, task.thread.tid) in positions)]
    for node in sorted(nodes, key=lambda node: positions.get((node.pid, node.thread.tid), len(nodes))):
        key = (node.stack, node.wait.kind, node.wait.holder)
        found.setdefault(key, Group(job, positions.get((node.pid, node.thread.tid)))).nodes.append(node)
    return sorted(
        found.values(),
        key=lambda g: (g.position is None, g.position or 0, g.idle, not g.nodes[0].stack.users, -len(g.nodes)),
    )


def frame_lines(frames: tuple[Frame, ...], whole: bool = False) -> list[Line]:
    kept = [frame for index, frame in enumerate(frames) if whole or not index or not _is_glue(frame)]
    return list(_without_repeats([_line(frame, whole) for frame in kept]))


def _is_glue(frame: Frame) -> bool:
    nameless = frame.function == "??" and re.match(r"(lib)?(python|c[.-]|ffi)", os.path.basename(frame.file or ""))
    return frame.kind == "native" and bool(nameless or _GLUE.match(frame.function))


def _line(frame: Frame, whole: bool) -> Line:
    file = frame.file or ""
    if frame.kind == "python":
        path = _LIBRARY_PATH.sub("", file[-1000:])
        path = path if len(path) <= LONGEST_PATH else "…" + path[-LONGEST_PATH:]
        place = clip(path, 2 * LONGEST_PATH) + (f":{frame.line}" if frame.line else "")
        return Line("user" if users_frames([frame]) else "python", clip(frame.function, LONGEST_NAME), place)
    offset = f"+{frame.offset:#x}" if whole and frame.function == "??" and frame.offset is not None else ""
    kind: Literal["glue", "native"] = "glue" if whole and _is_glue(frame) else "native"
    return Line(kind, clip(shorten(frame.function), LONGEST_NAME), clip(os.path.basename(file), 60) + offset)


def _without_repeats(lines: list[Line]) -> Iterator[Line]:
    for line, run in groupby(lines):
        yield line
        if repeats := len(list(run)) - 1:
            yield line if repeats == 1 else Line("note", f"… the same, {repeats} more times")


def shorten(function: str) -> str:
    """A C++ name without its parameters, and with `<…>` for each template's arguments."""
    if function.startswith("<") or not ("<" in function or "(" in function):
        return function
    function = function.replace("(anonymous namespace)::", "")
    operators = {index for match in _OPERATOR.finditer(function) for index in range(*match.span())}
    name, depth = [], 0
    for index, character in enumerate(function):
        if character in "<(" and index not in operators:
            if character == "<" and not depth:
                name.append("<…>")
            depth += 1
        elif character in ">)" and depth and index not in operators:
            depth -= 1
        elif not depth:
            name.append(character)
    return "".join(name).replace(" const", "").removeprefix("void ")
