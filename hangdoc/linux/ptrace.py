"""The few ptrace requests that hangdoc makes, and the process apart in which it makes them.

PTRACE_SEIZE sends no signal, and the kernel lets a tracee go when its tracer ends, so whatever happens to that process
the job runs on. Ending it is also the only way to let go of a thread that never stops.
"""

import ctypes
import os
import pickle
import select
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn, TypeVar, cast

from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import elf
from hangdoc.linux.system_calls import die_with_parent, libc

DETACH, SYSCALL, GETREGSET, SEIZE, INTERRUPT = 17, 24, 0x4204, 0x4206, 0x4207
# PTRACE_O_TRACESYSGOOD. Without it, a thread whose tracer dies while it is held at a call gets a real SIGTRAP.
MARK_SYSCALLS, SYSCALL_STOP = 1, signal.SIGTRAP | 0x80
WAIT_FOR_THREADS = 0x4000_0000  # __WALL
LARGEST_REGISTER_SET = 1024

Result = TypeVar("Result")


def _request(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if libc.ptrace(ctypes.c_long(request), tid, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def interrupt(tid: int, options: int = 0) -> None:
    _request(SEIZE, tid, data=options)
    _request(INTERRUPT, tid)


def run_to_syscall(tid: int) -> None:
    """It stops again on its way into or out of its next call."""
    _request(SYSCALL, tid)


def next_stop(timeout: float) -> tuple[int, int | None] | None:
    """A thread that has stopped, with the signal that it was about to take (or 0); or with None if it has exited.

    The same stop is given again until the thread is released.
    """
    deadline = time.monotonic() + timeout
    while True:
        # Collecting a stop would make the kernel forget its signal, which is then lost if the tracer dies.
        event = os.waitid(os.P_ALL, 0, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT | WAIT_FOR_THREADS)
        if event and event.si_code == os.CLD_TRAPPED:
            return event.si_pid, 0 if event.si_status >> 8 else event.si_status
        if event:
            os.waitpid(event.si_pid, os.WNOHANG | WAIT_FOR_THREADS)
            return event.si_pid, None
        if (left := deadline - time.monotonic()) <= 0:
            return None
        signal.sigtimedwait([signal.SIGCHLD], left)


def registers(tid: int, kind: int = elf.NT_PRSTATUS) -> bytes:
    buffer = ctypes.create_string_buffer(LARGEST_REGISTER_SET)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), LARGEST_REGISTER_SET)
    _request(GETREGSET, tid, kind, ctypes.addressof(vector))
    return buffer.raw[: vector[1]]


def release(tid: int, pending_signal: int) -> None:
    _request(DETACH, tid, data=pending_signal)


def apart(work: Callable[[], Result], deadline: float) -> Result:
    """Run `work` in a forked process. Raises ToolFailed if that fails, dies or overruns."""
    parent = os.getpid()
    with ExitStack() as cleanup:
        try:
            reader, writer = os.pipe()
            cleanup.callback(os.close, reader)
            with open(writer, "wb") as out:
                if not (child := os.fork()):
                    _serve(work, out, parent, deadline)
        except OSError as error:
            raise ToolFailed(f"hangdoc could not start a process: {error.strerror}") from None
        cleanup.callback(_end, child)
        try:
            result, failure = pickle.loads(_read_until(reader, time.monotonic() + deadline))
        except (EOFError, pickle.UnpicklingError):
            raise ToolFailed("the process that hangdoc started for it died or ran out of time") from None
    if failure:
        raise ToolFailed(failure)
    return cast(Result, result)


def _serve(work: Callable[[], object], out: BinaryIO, parent: int, deadline: float) -> NoReturn:
    try:
        die_with_parent(parent)
        os.setpgid(0, 0)  # Ctrl-Z must not stop a tracer.
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGALRM})
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # It keeps its own deadline too, since its parent may be stopped.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, deadline)
        try:
            outcome = work(), ""
        except Exception as error:
            outcome = None, str(error) if isinstance(error, ToolFailed) else f"{type(error).__name__}: {error}"
        pickle.dump(outcome, out)
        out.close()
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # Where SIGCHLD is ignored, the kernel has reaped it.
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _read_until(fd: int, deadline: float) -> bytearray:
    data, poll = bytearray(), select.poll()
    poll.register(fd)
    while poll.poll(max(0, deadline - time.monotonic()) * 1000) and (part := os.read(fd, 1 << 20)):
        data += part
    return data
