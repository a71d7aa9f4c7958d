"""Read the waits for Python's locks where /proc shows no thread's system call, as under gVisor.

Only a stop shows the call there, and a stop breaks some calls. So a thread is stopped only if its Python frame shows
that it is taking a lock, which is a call that resumes. Every other wait stays unknown.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture.cpython import frames
from hangdoc.capture.cpython.interpreter import Interpreter, is_in
from hangdoc.capture.cpython.reach.handlers import find_handlers
from hangdoc.capture.forked import run_forked
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import arch, procfs, ptrace
from hangdoc.linux.memory import Unreadable, as_words
from hangdoc.linux.tasks import NANOSECONDS_PER_TICK, Syscall, Task
from hangdoc.model.snapshot import Wait

LOCKS = ("_thread.lock", "_thread.RLock")
STOP_DEADLINE, DEADLINE = 1.0, 10.0
"""Seconds that one thread may take to stop, and that all may take."""
SETTLING, PAUSE = 0.1, 0.001
"""Seconds that the released threads are given to wait again, and seconds between looks at them."""


class Stopped(NamedTuple):
    calls: dict[int, Syscall]
    costs: dict[int, int]
    """The nanoseconds of CPU time that threads were charged for the stop. A sandbox charges whole ticks, or none."""


def threads_at_locks(interpreter: Interpreter) -> list[int]:
    found = []
    for tid in interpreter.stacks:
        with suppress(Unreadable, IndexError):
            receiver = frames.being_called(interpreter.objects, interpreter.frames_of(tid)[0])
            if interpreter.objects.type_name(receiver) in LOCKS:
                found.append(tid)
    return found


def stop_lock_waiters(pid: int, interpreter: Interpreter, tasks: dict[int, Task]) -> Stopped:
    """Read the call of each thread that waits for a lock. A Condition's has no holder, and is not worth a stop."""
    before = {
        tid: stat
        for tid in threads_at_locks(interpreter)
        if tasks[tid].state == "S" and not is_in(interpreter.stacks[tid].frames[0], "/threading.py", "wait")
        if (stat := procfs.stat(pid, tid))
    }
    if not before:
        return Stopped({}, {})
    calls = {}
    with suppress(ToolFailed):
        calls = run_forked("reading the calls of threads that wait for locks", lambda: _calls(before), DEADLINE)
    deadline, costs = time.monotonic() + SETTLING, {}
    for tid, stat in before.items():
        while (after := procfs.stat(pid, tid)) and after.state != "S" and time.monotonic() < deadline:
            time.sleep(PAUSE)
        if after and (ticks := after.user_ticks + after.kernel_ticks - stat.user_ticks - stat.kernel_ticks):
            costs[tid] = ticks * NANOSECONDS_PER_TICK
    return Stopped(calls, costs)


def held_locks(pid: int, interpreter: Interpreter, found: dict[int, Wait], image: range) -> tuple[dict[int, Wait], int]:
    """Return those of the waits whose holder is known, and the mask of the signals that Python handles.

    A handler may end such a wait, so there are none if the handlers cannot be read.
    """
    if held := {tid: wait for tid, wait in found.items() if wait.holder}:
        with suppress(Unreadable):
            handlers = find_handlers(pid, interpreter.objects.heap, image)
            if handlers is not None:
                return held, sum(1 << number - 1 for number in handlers)
    return {}, 0


def _calls(tids: Iterable[int]) -> dict[int, Syscall]:
    calls = {}
    for tid in tids:
        with suppress(OSError):
            with ptrace.stopped(tid, STOP_DEADLINE):
                words = as_words(ptrace.registers(tid))
            if (host := arch.HOST) and host.syscalls.get(words[host.syscall_number]) == "futex":
                arguments = tuple(words[index] for index in host.arguments)
                calls[tid] = Syscall("futex", arguments, words[host.sp], words[host.pc])
    return calls
