"""Hangs whose cause is not where the main thread waits. The first argument names one, and `fixed` applies its remedy.

This runs on every Python that hangdoc supports.
"""

import errno
import gc
import logging
import multiprocessing
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

FIXED = "fixed" in sys.argv
FORK = multiprocessing.get_context("fork")


def start(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def produce(out):
    if not FIXED:
        raise OSError(errno.ENOSPC, "a secret")
    out.put(1)


def future_dropped():
    batches, pool = queue.Queue(), ThreadPoolExecutor(1)
    pool.submit(produce, batches)
    batches.get()


def future_kept():
    batches, pool = queue.Queue(), ThreadPoolExecutor(1)
    futures = [pool.submit(produce, batches)]
    batches.get()
    wait(futures)


def future_of_a_process():
    batches, pool = FORK.Manager().Queue(), FORK.Pool(1)
    pool.apply_async(produce, (batches,))
    batches.get()


def future_elsewhere():
    batches, pool = queue.Queue(), ThreadPoolExecutor(1)
    pool.submit(produce, batches if FIXED else queue.Queue())
    batches.get()


def raised_in_the_block():
    batches = queue.Queue()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(batches.get)
        failed = pool.submit(produce, batches)
        failed.result()


def held_up():
    batches = queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: batches.get())
        produce(batches)


def error_logged():
    def guarded(out):
        try:
            produce(out)
        except OSError:
            logging.exception("no batch")

    batches = queue.Queue()
    start(guarded, batches)
    batches.get()


class Sample:
    def __getstate__(self):
        return {} if FIXED else 1 / 0


def item_dropped():
    samples = FORK.Queue()
    samples.put(Sample())
    samples.get()


def download(out):
    near, far = socket.socketpair()
    if FIXED:
        far.send(b"1")
    out.put(near.recv(1))


def producer_stuck():
    batches = queue.Queue()
    start(queue.Queue().get)
    start(download, batches)
    batches.get()


def read_log(out):
    os.mkfifo("log")
    log = os.open("log", os.O_RDWR)
    if FIXED:
        os.write(log, b"1")
    out.put(os.read(log, 1))


def relay(source, out):
    out.put(source.get())


def two_stages():
    raw, batches = queue.Queue(), queue.Queue()
    start(read_log, raw)
    start(relay, raw, batches)
    batches.get()


def fill(parts):
    for part in range(1 if FIXED else 2):
        parts.put(part)


def other_pool():
    def gather():
        return ThreadPoolExecutor(1).submit(fill, queue.Queue(1)).result()

    ThreadPoolExecutor(1).submit(gather).result()


class Guard:
    def __init__(self):
        self.lock = threading.Lock()

    def __enter__(self):
        self.lock.acquire()

    def __exit__(self, *error):
        self.lock.release()


def stream(guard):
    try:
        yield
    finally:
        with guard:
            pass


def collector():
    guard = Guard()
    gc.disable()
    cycle = [stream(guard)]
    cycle.append(cycle)
    next(cycle[0])
    if FIXED:
        cycle[0].close()
    del cycle
    with guard:
        gc.collect()


def wait_until_told():
    while not os.path.exists("done"):
        threading.Event().wait(0.1)


def handed_over():
    """It is healthy: another thread releases the lock that the outer `with` took."""
    guard = Guard()

    def release():
        wait_until_told()
        guard.lock.release()
        time.sleep(0.5)
        guard.lock.acquire(False)

    with guard:
        helper = start(release)
        with guard:
            pass
        helper.join()


class Readers(Guard):
    """Its `with` takes the lock only for a moment."""

    def __enter__(self):
        self.lock.acquire()
        self.lock.release()

    def __exit__(self, *error):
        self.lock.acquire()
        self.lock.release()


def read_twice():
    """It is healthy: the inner `with` waits for a writer, and the outer one holds nothing."""
    readers = Readers()

    def write():
        wait_until_told()
        readers.lock.release()

    with readers:
        readers.lock.acquire()
        start(write)
        with readers:
            pass


def logging_ring():
    state, both = threading.Lock(), threading.Barrier(2)

    class Model:
        def __str__(self):
            both.wait()
            with state:
                return "model"

    def update():
        with state:
            both.wait()
            if not FIXED:
                logging.warning("updated")

    logging.basicConfig()
    start(lambda: 1 / 0).join()
    start(logging.warning, Model())
    update()


def futures_cancelled():
    pool, closed = ThreadPoolExecutor(1), threading.Event()
    pool.submit(closed.wait)
    future = pool.submit(int)
    pool.shutdown(wait=False, cancel_futures=True)
    closed.set()
    wait([] if FIXED and future.cancelled() else [future])


def pipe_kept_open():
    script = "tail -f /dev/null & echo started; wait"
    child = subprocess.Popen(script, shell=True, stdout=subprocess.PIPE, start_new_session=FIXED)
    child.stdout.readline()
    if FIXED:
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.communicate()


TABLES = """
from concurrent.futures import ThreadPoolExecutor
def build():
    return ThreadPoolExecutor(1).submit(__import__, "tables").result()
"""


def during_import():
    with open("tables.py", "w") as module:
        module.write(TABLES if FIXED else TABLES + "build()")
    sys.path.insert(0, os.getcwd())
    __import__("tables").build()


globals()[sys.argv[1]]()
