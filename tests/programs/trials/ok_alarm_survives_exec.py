"""A child reads a pipe that nobody writes. It has no handler, but an alarm from before its exec will end it."""

import signal
import subprocess

import stage


def limit_time():
    signal.setitimer(signal.ITIMER_REAL, stage.QUIET_SECONDS)


submission = subprocess.Popen(["cat"], stdin=subprocess.PIPE, preexec_fn=limit_time)
stage.quiet()
assert submission.wait() == -signal.SIGALRM
