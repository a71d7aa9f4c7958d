"""Carry the job's output to where it was going, byte for byte and at once, and leave a copy for the watcher.

Each destination has a process of its own, which lasts for as long as anything can write to it. So neither the job nor
what it leaves behind loses its output when the supervisor exits or is killed.
"""

import fcntl
import os
import select
import signal
import socket
import stat
import termios
from contextlib import suppress
from typing import NoReturn

from hangdoc.linux import procfs
from hangdoc.linux.process_names import RELAY_NAME
from hangdoc.linux.system_calls import PR_SET_NAME, prctl
from hangdoc.modes.run.carrier import Carrier
from hangdoc.modes.run.spool import Spool
from hangdoc.modes.run.terminal import Terminal

LEFT_AT_EXIT = 4 << 20
"""The most bytes that `finish` waits for, since a process left behind may write without end."""


class Relay:
    """Copies what the job writes to descriptor `fds[0]`, through a pipe, or a pseudo-terminal if that is a terminal.

    The public methods are for the supervisor, which must have blocked the signals that are meant for the job.
    """

    def __init__(self, fds: list[int]) -> None:
        self.fds, self._out = fds, fds[0]
        self.spool = Spool()
        self._terminal: Terminal | None = None
        with suppress(termios.error, OSError):
            self._terminal = Terminal(self._out)
        self._in, self.inlet = (self._terminal.ours, self._terminal.theirs) if self._terminal else os.pipe()
        os.set_blocking(self._in, False)
        self._pid: int | None = None
        self._start()

    def resize(self) -> bool:
        """Pass the terminal's size on, and return whether there is a terminal."""
        if self._terminal and self._pid:
            self._terminal.resize()
        return self._terminal is not None

    def reaped(self, pid: int, status: int) -> None:
        """Take note of a child's end. A relay that was killed is replaced."""
        if pid != self._pid:
            return
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL:
            line = self._line
            with suppress(OSError):
                self._start()
                line.close()
                return
        self.let_go()

    def finish(self) -> None:
        """Wait until all that the job has written is delivered. The relay stays on if others may write more."""
        if self._pid:
            stays_on = False
            with suppress(OSError):
                self._line.send(b"!")
                stays_on = bool(self._line.recv(1))
            if not stays_on:
                os.waitpid(self._pid, 0)
        self.let_go()

    def let_go(self) -> None:
        """Close this process's ends, so that once the relay has gone a write fails as it would without hangdoc."""
        if self._pid:
            self._pid = None
            self._line.close()
            os.close(self._in)

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            if not (pid := os.fork()):
                self._be_relay(theirs)
        self._pid, self._line = pid, ours

    def _be_relay(self, line: socket.socket) -> NoReturn:
        try:
            prctl(PR_SET_NAME, RELAY_NAME.encode())
            os.setpgid(0, 0)  # What the job wrote before its group was killed is still to be delivered.
            for fd in set(procfs.numbers("/proc/self/fd")) - {self._in, self._out, self.spool.fd, line.fileno()}:
                with suppress(OSError):
                    os.close(fd)
            self._carry(line)
        finally:
            self._leave_terminal()
            os._exit(0)

    def _carry(self, line: socket.socket) -> None:
        """Copy until the writers or the reader have gone, which may raise EOFError or OSError."""
        carrier, poll = Carrier(self._in, self._out), select.poll()
        poll.register(self._in, select.POLLIN)
        poll.register(line, select.POLLIN)
        poll.register(self._out, 0)
        while self._out not in (ready := dict(poll.poll())):
            if line.fileno() not in ready:
                self._move(carrier)
                continue
            poll.unregister(line)
            if not line.recv(1):  # The supervisor was killed, and the shell has taken its terminal back.
                self._terminal = None
            left = LEFT_AT_EXIT
            while left > 0 and (moved := self._move(carrier)):
                left -= moved
            self._leave_terminal()
            with suppress(OSError):
                line.send(b"!")

    def _move(self, carrier: Carrier) -> int:
        data = carrier.take()
        if data is None:
            raise EOFError
        with suppress(OSError):
            self.spool.write(data)
        if self._terminal:
            self._terminal.mirror_modes()
        carrier.deliver(data)
        return len(data)

    def _leave_terminal(self) -> None:
        if self._terminal:
            self._terminal.restore_modes()
        self._terminal = None


def fill_closed_streams() -> list[int]:
    """Open /dev/null as each standard stream that is closed, and return those descriptors.

    Otherwise the next file that is opened would become that stream.
    """
    closed = []
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        closed.append(fd)
    os.close(fd)
    return closed


def plan(reads_discarded: bool) -> tuple[list[Relay], dict[int, int]]:
    """Start and return a relay for each destination of standard output and error that needs one.

    A regular file needs none. For those, also return the offset where the job's writing starts, by descriptor.
    /dev/null gets one only with `reads_discarded`.
    """
    destinations: dict[tuple[int, int], list[int]] = {}
    files = {}
    for fd in (1, 2):
        found = os.fstat(fd)
        is_wanted = reads_discarded and _is_null(found)
        if stat.S_ISREG(found.st_mode):
            files[fd] = _write_position(fd)
        elif os.isatty(fd) or stat.S_ISFIFO(found.st_mode) or stat.S_ISSOCK(found.st_mode) or is_wanted:
            destinations.setdefault((found.st_dev, found.st_ino), []).append(fd)
    return [Relay(fds) for fds in destinations.values()], files


def _write_position(fd: int) -> int:
    appends = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND
    return os.fstat(fd).st_size if appends else os.lseek(fd, 0, os.SEEK_CUR)


def _is_null(found: os.stat_result) -> bool:
    return stat.S_ISCHR(found.st_mode) and found.st_rdev == os.makedev(1, 3)
