"""A library's thread only sleeps and prints. The job has redirected stdout to a watcher that waits for its banner."""

import contextlib
import io
import threading
import time

import stage


class BannerWatcher(io.StringIO):
    def __init__(self):
        super().__init__()
        self.seen = threading.Event()

    def write(self, text):
        if "Running on" in text:
            self.seen.set()
        return super().write(text)


def start_demo():
    for _ in range(10):
        print("loading")
        time.sleep(stage.QUIET_SECONDS / 10)
    print("Running on a local address")


with contextlib.redirect_stdout(BannerWatcher()) as watcher:
    threading.Thread(target=start_demo, daemon=True).start()
    stage.quiet()
    watcher.seen.wait()
