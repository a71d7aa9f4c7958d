"""Read a process's memory and system calls through `hangdoc run` itself, where Yama lets only ancestors do that.

The hook gives the watcher leave to trace each Python process. A shell or an `ffmpeg` further down loads no hook.
"""

import os
import socket
from contextlib import suppress

from hangdoc.linux import procfs

DEADLINE = 2.0
"""Seconds to wait for the ancestor to take a request, or to answer it."""
LONGEST = 512
"""The most bytes in a request or an answer."""

_ancestor_socket: socket.socket | None = None


def serve(line: socket.socket) -> None:
    """Answer the watcher's requests, in the ancestor, until the socket closes.

    Each request is `PID TID`, with a socket for the answer. Thread 0 asks for a descriptor of the process's memory.
    """
    while True:
        try:
            request, (answer,), _, _ = socket.recv_fds(line, LONGEST, 1)
        except (OSError, ValueError):
            return
        with suppress(OSError, ValueError), socket.socket(fileno=answer) as asker:
            pid, tid = map(int, request.split())
            if tid:
                asker.send(procfs.read(f"/proc/{pid}/task/{tid}/syscall"))
            else:
                with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                    socket.send_fds(asker, [b"."], [memory.fileno()])


def connect(line: socket.socket) -> None:
    """Set the socket through which this process, the watcher, asks the ancestor."""
    global _ancestor_socket
    line.settimeout(DEADLINE)
    _ancestor_socket = line


def open_memory(pid: int) -> int:
    """Return a descriptor of the process's memory, opened by the ancestor, or -1."""
    return next(iter(_ask(pid, 0)[1]), -1)


def can_read(pid: int) -> bool:
    fd = open_memory(pid)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def syscall(pid: int, tid: int) -> str:
    """Return the thread's `syscall` line from /proc, read directly or through the ancestor; "" if neither can."""
    return procfs.text(f"/proc/{pid}/task/{tid}/syscall") or _ask(pid, tid)[0].decode()


def _ask(pid: int, tid: int) -> tuple[bytes, list[int]]:
    if _ancestor_socket:
        with suppress(OSError):
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    socket.send_fds(_ancestor_socket, [b"%d %d" % (pid, tid)], [theirs.fileno()])
                ours.settimeout(DEADLINE)
                return socket.recv_fds(ours, LONGEST, 1)[:2]
    return b"", []
