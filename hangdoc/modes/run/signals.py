"""Forward to the job each signal that it did not get itself.

The job shares hangdoc's process group, so that the terminal and the shell treat it as they would without hangdoc. A
signal to the group, or to every process of a cgroup, must not be passed on a second time, and nothing in a signal says
how it was addressed. So a third process in the group blocks every signal: what is pending there went to all.
"""

import os
import signal
import time
from contextlib import suppress

from hangdoc.linux.process_names import WITNESS_VARIABLE

SI_KERNEL = 0x80
SPREAD = 0.03
"""Seconds that a service manager may take to signal each process in turn."""
FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGSYS}
HANDLED = signal.valid_signals() - FAULTS - {signal.SIGKILL, signal.SIGSTOP, signal.SIGPIPE, signal.SIGXFSZ}


class Forwarder:
    def __init__(self, job: int) -> None:
        self._job = job
        self._reader, self._writer = os.pipe()
        self._shared: set[int] = set()
        self._witness = self._start_witness()

    def forward(self, info: signal.struct_siginfo) -> None:
        number = info.si_signo
        # A hang-up of the terminal goes to the session's leader alone.
        from_terminal = info.si_code == SI_KERNEL and number not in (signal.SIGHUP, signal.SIGCONT, signal.SIGALRM)
        with suppress(OSError):
            to_all = self._witnessed(number, wait=not from_terminal) or from_terminal
            if (not to_all or os.getpgid(self._job) != os.getpgrp()) and info.si_pid != self._job:
                os.kill(self._job, number)

    def reaped(self, pid: int) -> None:
        if pid == self._witness:
            self._witness = None

    def close(self) -> None:
        if self._witness:
            os.kill(self._witness, signal.SIGKILL)
            os.waitpid(self._witness, 0)
        self._witness = None

    def _witnessed(self, number: int, wait: bool) -> bool:
        if number not in self._shared and number not in self._pending() and wait:
            time.sleep(SPREAD)
        if pending := self._pending():
            # A pending signal cannot be cleared from outside, so the witness is replaced.
            fresh = self._start_witness()
            self._shared |= pending | self._pending()
            self.close()
            self._witness = fresh
        witnessed = number in self._shared
        self._shared = (self._shared - {number}) & signal.sigpending()
        return witnessed

    def _pending(self) -> set[int]:
        with suppress(OSError, ValueError), open(f"/proc/{self._witness}/status", "rb") as status:
            mask = int(status.read().partition(b"\nShdPnd:")[2][:18], 16)
            return {number for number in range(1, 65) if mask >> number - 1 & 1}
        return set()

    def _start_witness(self) -> int | None:
        """`cat` on a pipe that nothing writes to: it costs next to nothing, and ends when hangdoc does."""
        streams = [(os.POSIX_SPAWN_DUP2, self._reader, fd) for fd in (0, 1, 2)]
        with suppress(OSError):
            environment = {WITNESS_VARIABLE: "1"}
            return os.posix_spawnp("cat", ["cat"], environment, file_actions=streams, setsigmask=signal.valid_signals())
        return None
