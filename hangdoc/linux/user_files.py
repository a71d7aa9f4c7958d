"""Keep an open file on a dead file system from blocking the start of every process.

A new process closes the descriptors that it inherits, and on NFS and FUSE each close waits for the server, with no
deadline. So before one is started, each file of the user's that hangdoc holds is closed once as a trial. One that does
not answer is taken out of the table of descriptors until it does.
"""

import os
import socket
from contextlib import suppress
from functools import partial

from hangdoc.linux import deadline, procfs

TIME_TO_SET_ASIDE = 0.5

_held: dict[int, str] = {}


def hold(fd: int, path: str) -> None:
    """Note that this descriptor is open on a path of the user's."""
    _held[fd] = path


def release(fd: int) -> None:
    _held.pop(fd, None)


def holds_any() -> bool:
    return bool(_held)


def hold_standard_streams() -> None:
    """Note standard output and error, where they go to files. A library must not do this to its caller's."""
    for fd, name in ((1, "standard output"), (2, "standard error")):
        path = procfs.link(f"/proc/self/fd/{fd}")
        if path.startswith("/") and not path.startswith("/dev/"):
            hold(fd, name)


def set_aside_the_dead() -> None:
    """Make sure, before a process is started, that every held file can be closed."""
    untried = list(_held)
    while untried:
        trial = list(untried)
        try:
            deadline.within(deadline.READING, f"trial {os.urandom(8).hex()}", partial(_close_copies, trial))
            return
        except deadline.NoAnswer:
            untried, stuck = trial[:-1], trial[-1:]
            trial.clear()
        for fd in stuck:
            if path := _held.pop(fd, None):
                # This call stays stuck until the file system answers, and so fails every other use of the path.
                with suppress(OSError):
                    deadline.within(TIME_TO_SET_ASIDE, path, partial(_set_aside, fd, path), even_if_stuck=True)


def _close_copies(fds: list[int]) -> None:
    """Close a copy of each descriptor. The one that is being tried is the last in the list."""
    while last := fds[-1:]:
        with suppress(OSError):
            os.close(os.dup(last[0]))
        del fds[-1:]


def _set_aside(fd: int, path: str) -> None:
    """Keep the file in a socket's queue while its descriptor leads nowhere, and put it back once it answers."""
    inheritable = os.get_inheritable(fd)
    sender, receiver = socket.socketpair()
    with sender, receiver, open(os.devnull, "rb") as nowhere:
        socket.send_fds(sender, [b"."], [fd])
        os.dup2(nowhere.fileno(), fd, inheritable)  # The kernel replaces it first, and then waits for the server.
        _, (copy,), _, _ = socket.recv_fds(receiver, 1, 1)
    os.dup2(copy, fd, inheritable)
    hold(fd, path)
    os.close(copy)
