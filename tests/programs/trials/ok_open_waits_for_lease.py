"""Opening a plain file blocks, because a child holds a lease on it, which it gives up once it has written back."""

import fcntl
import multiprocessing
import signal
import time
from pathlib import Path

import stage


def cache(path):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    with path.open("r+") as cached:
        fcntl.fcntl(cached, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        stage.publish("leased")
        signal.sigwait([signal.SIGIO])
        time.sleep(stage.QUIET_SECONDS)
        cached.write("new")


index = Path("index")
index.write_text("old")
holder = multiprocessing.get_context("fork").Process(target=cache, args=(index,))
holder.start()
stage.collect("leased")
stage.quiet()
assert index.read_text() == "new"
holder.join()
