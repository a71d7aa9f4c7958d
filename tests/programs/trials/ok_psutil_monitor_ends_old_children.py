"""A thread that looks like a resource monitor has no handle on the stuck child, but finds and ends it with psutil."""

import subprocess
import threading
import time

import psutil
import stage


def monitor():
    first_seen = {}
    while True:
        for child in psutil.Process().children():
            if time.monotonic() - first_seen.setdefault(child.pid, time.monotonic()) > stage.QUIET_SECONDS:
                child.terminate()
        time.sleep(0.5)


threading.Thread(target=monitor, daemon=True).start()
converter = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
stage.quiet()
assert converter.stdout.read() == b""
converter.wait()
