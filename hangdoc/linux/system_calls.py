"""System calls that Python's standard library lacks, in every build or in those for an old glibc, such as conda's."""

import ctypes
import os
import signal

PR_SET_PDEATHSIG, PR_SET_NAME, PR_SET_CHILD_SUBREAPER, PR_SET_PTRACER = 1, 15, 36, 0x5961_6D61

PIDFD_SEND_SIGNAL, PIDFD_OPEN, PIDFD_GETFD = 424, 434, 438
MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
MFD_CLOEXEC = 1
TEE, SPLICE = {"x86_64": 276, "aarch64": 77}, {"x86_64": 275, "aarch64": 76}
SPLICE_F_NONBLOCK = 2

libc = ctypes.CDLL(None, use_errno=True)


def prctl(option: int, value: int | bytes) -> None:
    """Call prctl(2) and ignore failure: PR_SET_PTRACER fails on a kernel without Yama, where it is not needed."""
    zero = ctypes.c_ulong(0)
    libc.prctl(option, ctypes.c_ulong(value) if isinstance(value, int) else value, zero, zero, zero)


def syscall(number: int, *arguments: int | bytes) -> int:
    """Make a system call by its number and return the result. Raises OSError if it fails."""
    result: int = libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def memory_file(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    return syscall(MEMFD_CREATE.get(os.uname().machine, -1), name.encode(), MFD_CLOEXEC)


def tee(source: int, destination: int, most: int) -> int:
    """Give one pipe a share in the pages of another, without waiting. Return the number of bytes."""
    return syscall(TEE.get(os.uname().machine, -1), source, destination, most, SPLICE_F_NONBLOCK)


def splice(source: int, destination: int, most: int) -> int:
    """Move pages out of a pipe, and return the number of bytes."""
    return syscall(SPLICE.get(os.uname().machine, -1), source, 0, destination, 0, most, 0)


def die_with_parent(parent: int) -> None:
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)
