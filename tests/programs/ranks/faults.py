"""What one rank does in place of its step."""

import threading
import time


def evaluate():
    deadline = time.monotonic() + 15
    while time.monotonic() < deadline:
        sum(range(10_000))


def skip_batch():
    threading.Event().wait()
