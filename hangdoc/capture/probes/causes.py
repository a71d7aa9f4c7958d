"""Read what only explains a hang: swallowed errors, who could end each wait, and who keeps each lock."""

import time
from collections.abc import Collection, Sequence

from hangdoc.capture.cpython.failed_tasks import failed_tasks
from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.capture.cpython.lock_keepers import keeper_of
from hangdoc.capture.cpython.locks import Locks
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.reach import read
from hangdoc.capture.cpython.reach.findings import Dead, Walker
from hangdoc.capture.forked import run_forked
from hangdoc.capture.process import Reading
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux.memory import Memory
from hangdoc.model.look import CauseLook
from hangdoc.model.reach import Reach
from hangdoc.model.snapshot import Event

SECONDS = 3.0
"""For all the processes together, since the report waits for this."""
TIME_TO_FINISH = 7.0
MOST_LOCKS = 100

Request = tuple[Reading, Collection[int]]
"""The latest reading of a process, and the threads of which it is asked whose waits they could end."""


def read_causes(requests: Sequence[Request]) -> list[CauseLook]:
    try:
        return run_forked("reading causes", lambda: _read(requests), SECONDS + TIME_TO_FINISH)
    except ToolFailed as error:
        return [_unread(reading, str(error)) for reading, _ in requests]


def _read(requests: Sequence[Request]) -> list[CauseLook]:
    deadline, found = time.monotonic() + SECONDS, []
    for reading, threads in requests:
        if time.monotonic() > deadline:
            found.append(_unread(reading, "the time allowed for the whole job ran out"))
            continue
        try:
            with Memory(reading.process.pid) as memory:
                found.append(_of_process(reading, memory, threads, deadline))
        except Exception as error:  # The memory may hold anything, and no surprise in it may cost the report.
            found.append(_unread(reading, type(error).__name__))
    return found


def _of_process(reading: Reading, memory: Memory, threads: Collection[int], deadline: float) -> CauseLook:
    process, runtime, pid = reading.process, reading.runtime, reading.process.pid
    if not runtime or not runtime.layout:
        return CauseLook(pid)
    interpreter = Interpreter(Objects(memory, runtime.layout), reading.stacks)
    failures = {Dead(str(index)): failure for index, failure in enumerate(failed_tasks(interpreter))}
    held = {name: failure.held for name, failure in failures.items() if failure.held}
    reaches: dict[Walker, Reach] = {}
    if held or threads:
        limits = read.LIMITS._replace(seconds=deadline - time.monotonic())
        walks = read.Reading(pid, interpreter.objects, runtime.image, reading.stacks, reading.tasks, limits)
        reaches = walks.of_some(threads, held)
    errors = tuple(
        Event(kind, pid, age, error, parent=process.ppid, frames=frames, reach=reaches.get(name))
        for name, (error, frames, age, _, kind) in failures.items()
    )
    ended_by: dict[int, tuple[int, ...]] = {}
    for tid in threads:
        for waiter in reaches[tid].threads if tid in reaches else ():
            ended_by[waiter] = (*ended_by.get(waiter, ()), tid)
    return CauseLook(pid, errors, ended_by, _keepers(reading, interpreter))


def _keepers(reading: Reading, interpreter: Interpreter) -> dict[int, str]:
    locks = Locks(reading.process.pid, interpreter)
    waiting = [
        (thread.tid, call)
        for thread in reading.process.threads
        if thread.tid and thread.tid in reading.stacks and thread.wait.kind in ("lock", "rlock")
        if (call := reading.tasks[thread.tid].syscall)
        if not any(frame.function.endswith("wait") for frame in thread.frames[:1])
    ]
    keepers = (
        (tid, keeper_of(interpreter, tid, locks.lock_at(call.arguments[0], call.sp)))
        for tid, call in waiting[:MOST_LOCKS]
    )
    return {tid: keeper for tid, keeper in keepers if keeper}


def _unread(reading: Reading, reason: str) -> CauseLook:
    return CauseLook(reading.process.pid, gaps=(f"Its futures were not searched for errors: {reason}.",))
