"""The job reads a simulated serial line, both ends of which it holds. The terminal's VTIME ends the read."""

import os
import termios
import tty

import stage

LONGEST_VTIME = 255

instrument, line = os.openpty()
tty.setraw(line)
settings = termios.tcgetattr(line)
settings[-1][termios.VMIN] = 0
settings[-1][termios.VTIME] = min(int(stage.QUIET_SECONDS * 10), LONGEST_VTIME)
termios.tcsetattr(line, termios.TCSANOW, settings)
stage.quiet()
assert os.read(line, 64) == b""
