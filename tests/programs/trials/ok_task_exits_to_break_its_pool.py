"""A task that will never return has armed a timer to call os._exit, and the parent handles BrokenProcessPool."""

import multiprocessing
import os
import queue
import threading
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

import stage


def simulate():
    threading.Timer(stage.QUIET_SECONDS, os._exit, (1,)).start()
    return queue.SimpleQueue().get()


with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as executor:
    try:
        stage.quiet()
        executor.submit(simulate).result()
    except BrokenProcessPool:
        print("The simulation is skipped.")
