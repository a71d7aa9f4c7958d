"""A grader waits for a submission that spins for ever, and that the kernel ends at its limit of CPU time."""

import math
import resource
import signal
import subprocess
import sys

import stage


def limit_cpu():
    seconds = math.ceil(stage.QUIET_SECONDS)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


stage.quiet()
graded = subprocess.run([sys.executable, "-c", "while True: pass"], preexec_fn=limit_cpu)
assert graded.returncode == -signal.SIGKILL
