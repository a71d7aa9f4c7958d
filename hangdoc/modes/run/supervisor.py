"""The process that `hangdoc run` is: it starts the job and its relays, and passes on signals and the status.

It is kept too small to fail. A separate process does the watching, and may crash or hang without harming the job.
"""

import os
import resource
import signal
import socket
from contextlib import suppress
from typing import NoReturn

from hangdoc.linux import access, procfs
from hangdoc.linux.process_names import SUPERVISOR_NAME
from hangdoc.linux.system_calls import PR_SET_CHILD_SUBREAPER, PR_SET_NAME, memory_file, prctl
from hangdoc.modes import launch
from hangdoc.modes.run import relay, restarts
from hangdoc.modes.run.protocol import ENDED_BY_HANGDOC, ENDING, GIVING_UP, OWN_STATUS, RESTART, Handover
from hangdoc.modes.run.signals import HANDLED, Forwarder
from hangdoc.modes.run.watcher_process import WatcherProcess, complain
from hangdoc.watch.settings import Settings

STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
ENDINGS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT}


class Supervisor:
    def __init__(self, command: list[str], settings: Settings, last: restarts.Attempt) -> None:
        self._ignored_interrupts = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        self._closed = closed = relay.fill_closed_streams()
        recording = None
        if settings.record:
            from hangdoc.watch.recording.file import create

            recording = create(settings.record)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._mask = mask = signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED)
        self._relays, offsets = relay.plan(reads_discarded=bool(settings.progress))
        hook_reader, hook_writer = launch.open_hook_pipe()
        orders = memory_file("hangdoc-orders")

        def prepare() -> None:
            for each in self._relays:
                for fd in each.fds:
                    os.dup2(each.inlet, fd)
            for fd in closed:
                os.close(fd)

        variables = launch.environment(hook_writer if settings.hook else None, orders)
        variables.pop(b"HANGDOC_NOTIFY", None)  # A job may print its variables.
        if settings.restarts:
            variables[restarts.JOBS_VARIABLE.encode()] = b"%d" % last.restarts
        self._job = launch.start(command, variables, mask, prepare)
        for each in self._relays:
            os.close(each.inlet)
        prctl(PR_SET_NAME, SUPERVISOR_NAME.encode())
        spools = {
            "standard " + " and ".join(("output", "error")[fd - 1] for fd in r.fds): r.spool for r in self._relays
        }
        reader, asker = socket.socketpair(type=socket.SOCK_SEQPACKET) if access.needs_consent() else (None, None)
        job = procfs.stat(self._job)
        identity = job.identity if job else procfs.Identity(self._job, 0)
        handover = Handover(command, identity, hook_reader, orders, spools, offsets, asker, recording, last)
        self._watcher = WatcherProcess(handover, settings, self._relays)
        if recording is not None:
            os.close(recording)
        if reader:
            import threading

            from hangdoc.linux import ancestor

            threading.Thread(target=ancestor.serve, args=(reader,), daemon=True).start()
        self._forwarder = Forwarder(self._job)
        self._asked_to_stop = self._signalled = self._interrupted = False

    def run(self) -> int:
        status = self._wait_for_job()
        self._forwarder.close()
        # From here on a signal is for hangdoc itself, which may be waiting for a slow reader.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        for each in self._relays:
            each.finish()
        # A launcher ends every rank as soon as one has failed, and that must not cost this one's report.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        self._watcher.dismiss(status, self._signalled, self._interrupted)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        said, restart, attempt = self._watcher.heard.partition(RESTART)
        if restart and not self._signalled and signal.SIGTERM not in signal.sigpending():
            self._begin_again(restarts.Attempt.parse(attempt.decode()))
        if ENDING not in said:
            return _as_own(status)
        return int(said.partition(OWN_STATUS)[2][:3] or ENDED_BY_HANGDOC)

    def _begin_again(self, attempt: restarts.Attempt) -> NoReturn:
        """Put back what the next attempt's job must inherit as this one did."""
        if self._ignored_interrupts:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        for fd in self._closed:
            os.close(fd)
        for number in signal.sigpending() - ENDINGS:  # It was meant for the job that has gone.
            signal.sigtimedwait([number], 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        restarts.begin_again(attempt, launch.environment(None))

    def _wait_for_job(self) -> int:
        while True:
            info = signal.sigwaitinfo(HANDLED)
            if info.si_signo == signal.SIGCHLD:
                if (status := self._reap()) is not None:
                    return status
            elif info.si_signo in (signal.SIGWINCH, signal.SIGCONT) and any([r.resize() for r in self._relays]):  # noqa: C419
                self._forwarder.forward(info)
                # The job may have asked its terminal for the size before that had the new one.
                with suppress(OSError):
                    os.kill(self._job, signal.SIGWINCH)
            else:
                self._asked_to_stop |= info.si_signo in STOPS
                self._signalled |= info.si_signo in ENDINGS and info.si_pid != self._job
                self._interrupted |= info.si_signo in (signal.SIGINT, signal.SIGQUIT) and info.si_pid != self._job
                self._forwarder.forward(info)

    def _reap(self) -> int | None:
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            if not pid:
                return None
            if os.WIFSTOPPED(status):
                if pid == self._job and (self._asked_to_stop or (os.WSTOPSIG(status) in STOPS and _in_foreground())):
                    self._stop_too(os.WSTOPSIG(status))
            elif pid == self._job:
                return os.waitstatus_to_exitcode(status)
            elif pid == self._watcher.pid:
                self._watcher.reaped()
                if GIVING_UP in self._watcher.heard:
                    return -signal.SIGKILL
                if status:
                    complain("the watcher has died; the job runs on, unwatched")
            else:
                self._forwarder.reaped(pid)
                for each in self._relays:
                    each.reaped(pid, status)

    def _stop_too(self, number: int) -> None:
        """Stop this process as well, so that the shell sees its job stop."""
        self._asked_to_stop = False
        os.kill(os.getpid(), number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)


def _in_foreground() -> bool:
    for fd in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(fd) == os.getpgrp()
    return False


def _as_own(status: int) -> int:
    """Return the job's status, or die of its signal. PID 1 of a container cannot, and exits as a shell would."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
        return 128 - status
    return status
