"""Use a path of the user's under a deadline.

A system call on a file system that has stopped answering never returns, and cannot be interrupted. So the call is made
on another thread, which is left behind if it overruns.
"""

import errno
import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

READING = 2.0
"""Seconds allowed for a read that the watch can do without, such as of a log."""
WRITING = 10.0
"""Seconds allowed for a write whose loss the user would notice, such as of a report."""

Result = TypeVar("Result")


class NoAnswer(OSError):
    """The file system did not answer in time. The call may still take effect later."""

    def __init__(self, path: str) -> None:
        super().__init__(errno.ETIMEDOUT, "its file system has stopped answering", path)


class _Call:
    def __init__(self, work: Callable[[], object]) -> None:
        self.work = work
        self.outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self.finished = False


_idle_threads: list[SimpleQueue[_Call]] = []
_overdue: dict[_Call, str] = {}
"""The calls that have overrun and not yet returned, each with its path."""
os.register_at_fork(after_in_child=_idle_threads.clear)
os.register_at_fork(after_in_child=_overdue.clear)


def within(
    seconds: float, path: str | os.PathLike[str], work: Callable[[], Result], even_if_stuck: bool = False
) -> Result:
    """Return what `work`, which uses `path`, returns or raises. Raise NoAnswer if it takes longer than `seconds`.

    While an earlier call on the same path is still stuck, this one is not made and fails at once, unless
    `even_if_stuck` is true. A dead file system therefore costs one wait and one thread for each path.
    """
    name = os.fspath(path)
    if is_stuck(name) and not even_if_stuck:
        raise NoAnswer(name)
    call = _Call(work)
    _free_thread().put(call)
    result: Result
    try:
        result, error = call.outcome.get(timeout=seconds)
    except Empty:
        _overdue[call] = name
        raise NoAnswer(name) from None
    if error:
        raise error
    return result


def is_stuck(path: str) -> bool:
    """Return whether a call on this path has overrun and not yet returned."""
    for call in list(_overdue):
        if call.finished:
            _overdue.pop(call, None)
    return path in list(_overdue.values())


def _free_thread() -> SimpleQueue[_Call]:
    """Return the queue of a thread that has nothing to do, and start one if there is none."""
    try:
        return _idle_threads.pop()
    except IndexError:
        calls: SimpleQueue[_Call] = SimpleQueue()
    try:
        threading.Thread(target=_serve, args=(calls,), name="file access", daemon=True).start()
    except RuntimeError:
        raise OSError(errno.EAGAIN, "no thread could be started") from None
    return calls


def _serve(calls: SimpleQueue[_Call]) -> None:
    while True:
        _make(calls.get(), calls)


def _make(call: _Call, calls: SimpleQueue[_Call]) -> None:
    outcome: tuple[object, BaseException | None]
    try:
        outcome = call.work(), None
    except BaseException as error:
        outcome = None, error
    call.finished = True
    _idle_threads.append(calls)
    call.outcome.put(outcome)
