"""The Python stacks of a process: py-spy's, made whole by hangdoc's own reader, or that reader's alone."""

from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture import pthreads
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.pyspy import DEEPEST, PythonStack, python_stacks
from hangdoc.capture.cpython.runtime import Runtime
from hangdoc.capture.cpython.thread_list import ThreadList
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux.memory import Memory, Unreadable
from hangdoc.linux.tasks import Task, counters


class Dump(NamedTuple):
    stacks: list[PythonStack]
    gaps: tuple[str, ...] = ()
    """Why the process does not count as read in full."""


def dump_stacks(pid: int, tasks: dict[int, Task], tids: dict[int, int], memory: Memory, runtime: Runtime) -> Dump:
    """Raises py-spy's ToolFailed if neither reader works. `tids` maps the process's own thread ids to ours."""
    listed, gaps = None, []
    with suppress(Unreadable):
        if runtime.layout:
            pointers = (task.syscall.sp for task in tasks.values() if task.syscall)
            listed = ThreadList(Objects(memory, runtime.layout), runtime.state, pointers)
            if len(listed.interpreters) > 1:
                gaps.append(f"It has {len(listed.interpreters)} interpreters, and only their stacks were read in full.")
            # py-spy takes seconds to give up on so many threads.
            if len(tasks) > DEEPEST and len(stacks := listed.stacks()) > DEEPEST:
                return Dump(stacks, tuple(gaps))
    try:
        stacks = python_stacks(pid, moving=any(task.state == "R" for task in tasks.values()))
    except ToolFailed:
        with suppress(Unreadable):
            if listed:
                return Dump(listed.stacks(), tuple(gaps))
        raise
    with suppress(Unreadable):
        stacks, unreadable = listed.completed(stacks) if listed else (stacks, [])
        # A thread that runs may only have changed its frames while they were read.
        owners = (tasks.get(tids.get(pthreads.tid_of(memory, ident) or 0, 0)) for ident in unreadable)
        if any(task and task.state == "S" and task.counters == counters(pid, task.tid) for task in owners):
            gaps.append("py-spy left out Python frames, and they could not be read.")
    return Dump(stacks, tuple(gaps))
