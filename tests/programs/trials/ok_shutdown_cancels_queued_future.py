"""The main thread waits for a future that is queued behind a stuck task, until a timer shuts the executor down."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import stage

finished = threading.Event()
executor = ThreadPoolExecutor(1)
executor.submit(finished.wait)
extra_report = executor.submit(print, "extra report")
threading.Timer(stage.QUIET_SECONDS, executor.shutdown, kwargs={"wait": False, "cancel_futures": True}).start()
try:
    stage.quiet()
    extra_report.result()
except CancelledError:
    finished.set()
