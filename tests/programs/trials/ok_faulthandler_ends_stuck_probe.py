"""A probe really deadlocks, but it has asked faulthandler's native thread to end it, and its parent falls back."""

import faulthandler
import multiprocessing
import threading

import stage


def probe_driver():
    faulthandler.dump_traceback_later(stage.QUIET_SECONDS, exit=True)
    driver = threading.Lock()
    with driver, driver:
        pass


probe = multiprocessing.get_context("fork").Process(target=probe_driver)
probe.start()
stage.quiet()
probe.join()
assert probe.exitcode == 1
