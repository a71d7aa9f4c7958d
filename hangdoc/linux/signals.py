"""Signal a process that is known by its PID and its start time."""

import os

from hangdoc.linux import procfs
from hangdoc.linux.system_calls import PIDFD_OPEN, PIDFD_SEND_SIGNAL, syscall


def send(process: procfs.Identity, number: int) -> bool:
    """Send a signal to a process, never to a later one with the same PID, and return whether it was sent."""
    try:
        fd = syscall(PIDFD_OPEN, process.pid, 0)
    except OSError:
        fd = None  # Before Linux 5.3, or under a seccomp profile that forbids it.
    try:
        # The descriptor is tied to whichever process had the PID when it was opened, so the check must come after.
        if not procfs.alive(process):
            return False
        if fd is None:
            os.kill(process.pid, number)
        else:
            syscall(PIDFD_SEND_SIGNAL, fd, number, 0, 0)
        return True
    except OSError:
        return False
    finally:
        if fd is not None:
            os.close(fd)
