"""The job polls a pidfd without a timeout, to start once an earlier job, which is no relative of it, has ended."""

import ctypes
import os
import select
import time

import stage

PIDFD_OPEN = 434  # Not every build of Python has os.pidfd_open.

if stage.OUTSIDE:
    stage.publish("earlier", os.getpid())
    stage.collect("queued")
    time.sleep(stage.QUIET_SECONDS)
else:
    earlier = select.poll()
    earlier.register(ctypes.CDLL(None).syscall(PIDFD_OPEN, int(stage.collect("earlier")), 0), select.POLLIN)
    stage.publish("queued")
    stage.quiet()
    earlier.poll()
