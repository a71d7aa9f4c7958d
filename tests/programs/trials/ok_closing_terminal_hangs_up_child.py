"""The job waits for a stuck child on a terminal that the child never reads. A timer closes it, which sends SIGHUP."""

import os
import pty
import signal
import threading

import stage

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup leaves it ignored.
session, terminal = pty.fork()
if session == 0:
    threading.Event().wait()
threading.Timer(stage.QUIET_SECONDS, os.close, (terminal,)).start()
stage.quiet()
assert os.WTERMSIG(os.waitpid(session, 0)[1]) == signal.SIGHUP
