"""The job has no handler of its own. A timer sends it SIGINT when its time is up, and it catches KeyboardInterrupt."""

import os
import queue
import signal
import threading

import stage

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` leaves it ignored.
suggestions = queue.Queue()
threading.Timer(stage.QUIET_SECONDS, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    stage.quiet()
    suggestions.get()
except KeyboardInterrupt:
    print("The search is out of time, and keeps its best trial.")
