"""Hangs that keep a core or a log busy, and more shapes of the known families."""

import os
import sys

import pytest

from tests.support.jobs import HANGDOC, PROGRAMS
from tests.support.watching import environment_with, reports, run_python, status

HEARTBEAT = """
import logging, threading, time
logging.basicConfig(filename="train.log")
def beat():
    while True:
        time.sleep(0.3)
        logging.warning("alive: %s", open("/proc/self/statm").read())
threading.Thread(target=beat, daemon=True).start()
"""
DRIVER = """
#include <sched.h>
#include <time.h>
long await_flag(volatile int *done) { long turns = 0; for (; !*done; turns++) sched_yield(); return turns; }
void cuStreamSynchronize(volatile int *done) { struct timespec now; while (!*done) clock_gettime(1, &now); }
"""
WORKER_FAILS = """
import multiprocessing, queue, sys, threading
def feed():
    while True:
        try:
            queue.Queue().get(timeout=0.2)
        except queue.Empty:
            pass
def work():
    threading.Thread(target=feed).start()
    bytearray(1 << 60)
if __name__ == "__main__":
    worker = multiprocessing.get_context("{}").Process(target=work)
    worker.start()
    worker.join()
"""
CROSSED = """
import multiprocessing, threading
first, second, both = {0}.Lock(), {0}.Lock(), {0}.Barrier(2)
def take(one, other):
    one.acquire()
    both.wait()
    other.acquire()
{1}(target=take, args=(first, second)).start()
take(second, first)
"""
STALLS = {
    "a loop in Python": ("done = False\nwhile not done:\n    pass", "busy-loop"),
    "a loop with a call": (HEARTBEAT + "done = threading.Event()\nwhile not done.is_set():\n    pass", "busy-loop"),
    "a loop that yields": ("import os\nwhile True:\n    os.sched_yield()", "busy-loop"),
    "a library that yields and counts": (
        "import ctypes\nctypes.CDLL('./libjob.so').await_flag(ctypes.byref(ctypes.c_int()))",
        "busy-loop",
    ),
    "a driver that reads the clock": (
        "import ctypes\nctypes.CDLL('./libjob.so').cuStreamSynchronize(ctypes.byref(ctypes.c_int()))",
        "driver-call",
    ),
    "a helper that pauses": (
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import signal; signal.pause()'])",
        "helper-never-ends",
    ),
}
HANGS = {
    "a heartbeat in a log file": (
        HEARTBEAT
        + "import queue\nq = queue.SimpleQueue()\nthreading.Thread(target=lambda: q.put(1 / 0)).start()\nq.get()",
        "thread-died",
    ),
    "a forked worker's exit after an OOM": (WORKER_FAILS.format("fork"), "thread-never-stopped"),
    "a spawned worker's exit after an OOM": (WORKER_FAILS.format("spawn"), "thread-never-stopped"),
    "bare acquires": (CROSSED.format("threading", "threading.Thread"), "never-released"),
    "locks of multiprocessing": (
        CROSSED.format("multiprocessing", "multiprocessing.get_context('fork').Process"),
        "never-released",
    ),
    "a barrier": ("import threading\nthreading.Barrier(2).wait()", "barrier-party-missing"),
    "a semaphore": ("import threading\nthreading.Semaphore(0).acquire()", "permits-used-up"),
    "a task on an empty queue": (
        "import concurrent.futures as f, queue\nf.ThreadPoolExecutor().submit(lambda: queue.Queue().get()).result()",
        "no-producer",
    ),
}


def outcome(jobs, job):
    assert status(job) == 124
    return reports(jobs)[-1]["verdict"], reports(jobs)[-1]["findings"][0]["id"]


@pytest.mark.parametrize("name", STALLS)
def test_what_may_yet_continue_is_stalled(jobs, name):
    source, signature = STALLS[name]
    jobs.library(DRIVER)

    assert outcome(jobs, run_python(jobs, source, "--stall", "2", "--kill-after", "2")) == ("stalled", signature)


@pytest.mark.parametrize("name", HANGS)
def test_what_cannot_is_hung(jobs, name):
    source, signature = HANGS[name]

    assert outcome(jobs, run_python(jobs, source, "--stall", "1")) == ("hung", signature)


@pytest.mark.parametrize(
    "loop",
    [
        "while time.monotonic() < end: pass",
        "while time.monotonic() < end: [i ^ j for i in range(30) for j in range(30)]",
    ],
)
def test_a_small_loop_that_works_is_no_spin(jobs, loop):
    job = run_python(jobs, f"import time\nend = time.monotonic() + 8\n{loop}", "--stall", "1", "--kill-after", "1")

    assert (status(job), reports(jobs)) == (0, [])


@pytest.fixture
def on_a_crowded_core(jobs):
    """A job's first lines. There, a thread that yields gets a few microseconds at a time."""
    pinned = f"import os\nos.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    jobs.start(sys.executable, "-c", pinned + "print('ready', flush=True)\nwhile True: os.sched_yield()").says("ready")
    return pinned


def test_work_that_yields_its_core_is_progress(jobs, on_a_crowded_core):
    source = "import time\nend, steps = time.monotonic() + 10, 0\n"
    source += "while time.monotonic() < end: steps += sum(range(10_000)); os.sched_yield()"
    job = run_python(jobs, on_a_crowded_core + source, "--stall", "2", "--kill-after", "2")

    assert (status(job), reports(jobs)) == (0, [])


def test_a_spin_that_yields_its_core_is_still_named(jobs, on_a_crowded_core):
    job = run_python(jobs, on_a_crowded_core + "while True: os.sched_yield()", "--stall", "2", "--kill-after", "2")

    assert outcome(jobs, job) == ("stalled", "busy-loop")


@pytest.mark.heavy
def test_torchruns_agent_is_no_waker_of_its_ranks(jobs):
    torchrun = [environment_with("torch"), "-m", "torch.distributed.run", "--nproc-per-node", "3"]
    isolated = ["unshare", "-rn", "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up; exec "$@"', "sh"]
    job = jobs.start(
        *isolated, HANGDOC, "run", "--stall", "3", "--", *torchrun, PROGRAMS / "ranks/gloo_worker.py", "skip"
    )

    assert outcome(jobs, job) == ("hung", "rank-never-called")
    assert "rank 1 finished 2, and is at faults.py" in reports(jobs)[-1]["ranks"]
