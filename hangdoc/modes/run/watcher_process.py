"""Start, listen to and dismiss the watcher, from the supervisor. The watcher is a fork, and may die at any time."""

import os
import select
import signal
import socket
import time
from contextlib import suppress
from typing import NoReturn

from hangdoc.linux import procfs
from hangdoc.linux.process_names import WATCHER_NAME
from hangdoc.linux.system_calls import PR_SET_NAME, die_with_parent, prctl
from hangdoc.modes.run.protocol import ENDING, ENDING_PART, INTERRUPTED, NEEDS_STATUS, SIGNALLED, Handover
from hangdoc.modes.run.relay import Relay
from hangdoc.modes.run.signals import HANDLED
from hangdoc.watch.settings import Settings

LAST_WORDS = 20.0
"""Seconds that the watcher gets, beyond `--grace`, once the job has gone."""
TIME_FOR_LEFTOVERS = 15.0
"""Seconds more, in which it judges what the job has left behind."""
HEAD_START = 0.3
TIME_TO_DIE = 2.0
TIME_FOR_MESSAGES = 60.0
"""Seconds more under `--notify`, which cover the start of the sender and the wait for the endpoints."""


class WatcherProcess:
    def __init__(self, handover: Handover, settings: Settings, relays: list[Relay]) -> None:
        self._settings = settings
        self._line, theirs = (end.detach() for end in socket.socketpair())
        self.heard = b""
        self.pid: int | None = None
        supervisor = os.getpid()
        try:
            self.pid = os.fork()
        except OSError as error:
            complain(f"the watcher could not be started ({error.strerror}); the job runs unwatched")
        if self.pid == 0:
            self._be_watcher(supervisor, handover, theirs, relays)
        os.close(theirs)

    def reaped(self) -> None:
        self.pid = None
        self._listen(0)

    def dismiss(self, status: int, signalled: bool, interrupted: bool) -> None:
        """Give the watcher the job's status if it may have something to say about it, and then end the watcher."""
        self._listen(0)
        if self.pid:
            has_acted = any(word in self.heard for word in (NEEDS_STATUS, ENDING, ENDING_PART))
            if status or has_acted or self._settings.record or self._settings.notify:
                marks = (INTERRUPTED if interrupted else b"") + (SIGNALLED if signalled else b"")
                with suppress(OSError):
                    os.write(self._line, b"%d%s" % (status, marks))
                os.kill(self.pid, signal.SIGCONT)
                self._listen(self._patience())
            os.kill(self.pid, signal.SIGKILL)
            # A thread that is stuck on a dead file system can keep it from ever being reaped.
            give_up_at = time.monotonic() + TIME_TO_DIE
            while not os.waitpid(self.pid, os.WNOHANG)[0] and time.monotonic() < give_up_at:
                signal.sigtimedwait([signal.SIGCHLD], TIME_TO_DIE / 10)

    def _patience(self) -> float:
        settings = self._settings
        for_command = settings.on_incident_timeout if settings.on_incident else 0
        for_messages = TIME_FOR_MESSAGES if settings.notify else 0
        for_report = LAST_WORDS * (2 if settings.restarts else 1) + TIME_FOR_LEFTOVERS
        return for_report + settings.grace + for_command + for_messages

    def _be_watcher(self, supervisor: int, handover: Handover, line: int, relays: list[Relay]) -> NoReturn:
        status = 1
        try:
            prctl(PR_SET_NAME, WATCHER_NAME.encode())
            die_with_parent(supervisor)
            os.setpgid(0, 0)
            for relay in relays:
                relay.let_go()
            os.close(self._line)
            # A scheduler may send any of these to every process of the job, and the job may survive them.
            for number in HANDLED - {signal.SIGCHLD, signal.SIGCONT}:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            select.select([line], [], [], HEAD_START)  # A short job is over before the imports would be.
            from hangdoc.modes.run.watcher import watch

            watch(handover, line, self._settings)
            status = 0
        except Exception as error:
            complain(f"the watcher failed: {error!r}")
        finally:
            # A thread that is stuck on a dead file system would keep the line and the pipes open after the exit.
            os.close(line)
            for fd in (1, 2):
                with suppress(OSError):
                    if not procfs.link(f"/proc/self/fd/{fd}").startswith("/"):
                        os.close(fd)
            os._exit(status)

    def _listen(self, patience: float) -> None:
        """Collect what the watcher says until it has gone, or for this long."""
        deadline = time.monotonic() + patience
        with suppress(OSError):
            while select.select([self._line], [], [], max(0, deadline - time.monotonic()))[0]:
                if not (words := os.read(self._line, 64)):
                    break
                self.heard += words


def complain(text: str) -> None:
    with suppress(OSError):
        if select.select([], [2], [], 0)[1]:
            os.write(2, f"hangdoc: {text}\n".encode(errors="replace"))
