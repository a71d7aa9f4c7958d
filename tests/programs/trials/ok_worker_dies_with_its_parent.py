"""The job reads from a stuck worker. The kernel ends it when its parent, which sleeps and shares no pipe, exits."""

import ctypes
import os
import signal
import threading
import time

import stage

PR_SET_PDEATHSIG = 1

output, worker_output = os.pipe()
if os.fork() == 0:
    os.close(output)
    if os.fork() == 0:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        threading.Event().wait()
    os.close(worker_output)
    time.sleep(stage.QUIET_SECONDS)
    os._exit(0)
os.close(worker_output)
stage.quiet()
assert os.read(output, 1) == b""
os.wait()
