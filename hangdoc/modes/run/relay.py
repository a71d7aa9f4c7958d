"""Carry the job's output to where it was going, byte for byte and at once, and leave a copy for the watcher."""

import fcntl
import os
import select
import stat
import termios
import threading
from contextlib import suppress
from typing import Any

from hangdoc.modes.run.spool import Spool

CHUNK = 1 << 16
LEFT_AT_EXIT = 4 << 20
"""The most bytes that `finish` still carries, since a process left behind may write without end."""
OUTPUT_FLAGS = 1
"""The index of the output flags in the list that `termios.tcgetattr` returns."""


class Relay:
    """Copies what the job writes to descriptor `fds[0]`, through a pipe, or a pseudo-terminal if that is a terminal."""

    def __init__(self, fds: list[int]) -> None:
        self.fds, self._out = fds, fds[0]
        self.spool = Spool()
        self._modes: list[Any] | None = None
        self._original: list[Any] | None = None
        self._changed = False
        self._in, self.inlet = self._open_terminal() or os.pipe()
        self._woken, self._wake = os.pipe()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self.open = True

    def start(self) -> None:
        os.close(self.inlet)
        os.set_blocking(self._in, False)
        self._thread.start()

    def abandon(self) -> None:
        """Close both ends in a forked process, which must not keep the job's end or ours open."""
        os.close(self._in)
        os.close(self.inlet)

    def resize(self) -> bool:
        if self._modes and self.open:
            with suppress(OSError):
                fcntl.ioctl(self._in, termios.TIOCSWINSZ, fcntl.ioctl(self._out, termios.TIOCGWINSZ, bytes(8)))
        return bool(self._modes)

    def finish(self) -> None:
        """Deliver all that the job has written. The relay stays open if a process left behind may write more."""
        os.write(self._wake, b"!")
        self._thread.join()
        if self._changed and self._original:
            with suppress(termios.error):
                termios.tcsetattr(self._out, termios.TCSANOW, self._original)

    def carry_on(self) -> None:
        self._woken, self._modes = os.pipe()[0], None
        self._carry()

    def _open_terminal(self) -> tuple[int, int] | None:
        try:
            self._original = termios.tcgetattr(self._out)
            ours, theirs = os.openpty()
        except (termios.error, OSError):
            return None
        modes = termios.tcgetattr(self._out)
        modes[OUTPUT_FLAGS] &= ~termios.OPOST  # The real terminal turns \n into \r\n, once.
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        self._in, self._modes, self.open = ours, termios.tcgetattr(theirs), True
        self.resize()
        return ours, theirs

    def _carry(self) -> None:
        poll = select.poll()
        poll.register(self._in, select.POLLIN)
        poll.register(self._woken, select.POLLIN)
        poll.register(self._out, 0)
        while self.open:
            ready = [fd for fd, _ in poll.poll()]
            if self._out in ready:
                self.close()
            elif self._woken in ready:
                left = LEFT_AT_EXIT
                while self.open and left > 0 and (moved := self._move()):
                    left -= moved
                return
            else:
                self._move()

    def _move(self) -> int:
        try:
            data = os.read(self._in, CHUNK)
        except BlockingIOError:
            return 0
        except OSError:  # A terminal's way to say that its last writer has gone.
            data = b""
        with suppress(OSError):
            self.spool.write(data)
        if self._modes and data:
            self._mirror_modes()
        if not data or not self._deliver(data):
            self.close()
        return len(data)

    def _deliver(self, data: bytes) -> bool:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._out, rest) :]
            except BlockingIOError:
                select.select([], [self._out], [])
            except OSError:
                return False
        return True

    def _mirror_modes(self) -> None:
        """Copy the modes that the job set on its pseudo-terminal to the real one.

        curses sets its modes through standard output, but reads its keys from the real terminal.
        """
        with suppress(termios.error):
            modes = termios.tcgetattr(self._in)
            if modes != self._modes and self._original:
                self._modes, self._changed = modes, True
                termios.tcsetattr(self._out, termios.TCSANOW, [modes[0], self._original[OUTPUT_FLAGS], *modes[2:]])

    def close(self) -> None:
        """Close our end, so that the job's next write fails as it would have without hangdoc."""
        if self.open:
            self.open = False
            os.close(self._in)


def fill_closed_streams() -> list[int]:
    """Open /dev/null as each standard stream that is closed, and return those descriptors.

    Otherwise the next file that is opened would become that stream.
    """
    closed = []
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        closed.append(fd)
    os.close(fd)
    return closed


def plan() -> tuple[list[Relay], dict[int, int]]:
    """Return a relay for each destination of standard output and error that needs one.

    A regular file needs none. For those, also return the offset where the job's writing starts, by descriptor.
    """
    destinations: dict[tuple[int, int], list[int]] = {}
    files = {}
    for fd in (1, 2):
        found = os.fstat(fd)
        if stat.S_ISREG(found.st_mode):
            files[fd] = _write_position(fd)
        elif os.isatty(fd) or stat.S_ISFIFO(found.st_mode) or stat.S_ISSOCK(found.st_mode) or _is_null(found):
            destinations.setdefault((found.st_dev, found.st_ino), []).append(fd)
    return [Relay(fds) for fds in destinations.values()], files


def _write_position(fd: int) -> int:
    appends = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND
    return os.fstat(fd).st_size if appends else os.lseek(fd, 0, os.SEEK_CUR)


def _is_null(found: os.stat_result) -> bool:
    return stat.S_ISCHR(found.st_mode) and found.st_rdev == os.makedev(1, 3)
