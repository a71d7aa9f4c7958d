"""The pseudo-terminal that stands in for the real one, while the job's output is relayed."""

import fcntl
import os
import termios
from contextlib import suppress

OUTPUT_FLAGS = 1
"""The index of the output flags in the list that `termios.tcgetattr` returns."""


class Terminal:
    def __init__(self, real: int) -> None:
        """Open one with the size and modes of `real`. Raise termios.error or OSError if that is not a terminal."""
        self._real, self._original = real, termios.tcgetattr(real)
        self.ours, self.theirs = os.openpty()
        modes = termios.tcgetattr(real)
        modes[OUTPUT_FLAGS] &= ~termios.OPOST  # The real terminal turns \n into \r\n, once.
        termios.tcsetattr(self.theirs, termios.TCSANOW, modes)
        self._modes, self._changed = termios.tcgetattr(self.theirs), False
        self.resize()

    def resize(self) -> None:
        with suppress(OSError):
            fcntl.ioctl(self.ours, termios.TIOCSWINSZ, fcntl.ioctl(self._real, termios.TIOCGWINSZ, bytes(8)))

    def mirror_modes(self) -> None:
        """Copy the modes that the job has set to the real terminal.

        curses sets its modes through standard output, but reads its keys from the real terminal.
        """
        with suppress(termios.error):
            modes = termios.tcgetattr(self.ours)
            if modes != self._modes:
                self._modes, self._changed = modes, True
                termios.tcsetattr(self._real, termios.TCSANOW, [modes[0], self._original[OUTPUT_FLAGS], *modes[2:]])

    def restore_modes(self) -> None:
        if self._changed:
            with suppress(termios.error):
                termios.tcsetattr(self._real, termios.TCSANOW, self._original)
