"""A thread touches nothing that the main thread waits for. It fails, and threading.excepthook passes that on."""

import queue
import threading
import time

import stage


def renew_lease():
    for _ in range(10):
        time.sleep(stage.QUIET_SECONDS / 10)
    raise TimeoutError("the lease was not renewed")


def supervise():
    failures = queue.Queue()
    threading.excepthook = failures.put
    threading.Thread(target=renew_lease, daemon=True).start()
    stage.quiet()
    assert failures.get().exc_type is TimeoutError


supervise()
