"""The few ptrace requests that hangdoc makes. It makes them only in a short-lived forked process.

PTRACE_SEIZE sends no signal, and the kernel lets a tracee go when its tracer ends, so whatever happens to that process
the job runs on. Ending it is also the only way to let go of a thread that never stops.
"""

import ctypes
import errno
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hangdoc.linux import elf
from hangdoc.linux.system_calls import libc

DETACH, GETREGSET, SEIZE, INTERRUPT = 17, 0x4204, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x4000_0000  # __WALL
LARGEST_REGISTER_SET = 1024
GVISORS_INTERRUPT = (os.CLD_KILLED, 0x7F)
"""gVisor's waitid tells of the stop that PTRACE_INTERRUPT makes as of a death, by a signal that does not exist."""


def _request(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if libc.ptrace(ctypes.c_long(request), tid, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def stopped(tid: int, timeout: float) -> Iterator[None]:
    """Hold a thread for the block. Raises OSError if it may not be traced, exits, or does not stop in time."""
    _request(SEIZE, tid)
    _request(INTERRUPT, tid)
    stop = next_stop(tid, timeout)
    if stop is None:
        raise OSError(errno.ESRCH, f"thread {tid} did not stop")
    try:
        yield
    finally:
        release(tid, stop)


def next_stop(tid: int, timeout: float) -> int | None:
    """Wait for a traced thread to stop, and return the signal that it was about to take, or 0 if there is none.

    Return None if it exits, or after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while True:
        # Collecting a stop would make the kernel forget its signal, which is then lost if the tracer dies.
        event = os.waitid(os.P_PID, tid, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT | WAIT_FOR_THREADS)
        if event and event.si_code == os.CLD_TRAPPED:
            return 0 if event.si_status >> 8 else event.si_status
        if event and (event.si_code, event.si_status) == GVISORS_INTERRUPT:
            return 0
        if event:
            os.waitpid(event.si_pid, os.WNOHANG | WAIT_FOR_THREADS)
            return None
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
