"""Real jobs that are ended for a fault which their wait is tied to, each with a twin that must be spared."""

import re
import subprocess
import sys
import textwrap

import pytest

from tests.support.jobs import until
from tests.support.pythons import VERSIONS, python
from tests.support.watching import attach, reports, run, run_python, status

HEARTBEAT = """
import os, queue, threading, time
def beat():
    while True:
        time.sleep(0.2)
threading.Thread(target=beat, daemon=True).start()
"""
DIES = """
class Loader(threading.Thread):
    def __init__(self, out):
        super().__init__()
        self.out = out
    def run(self):
        self.out.put(1 / 0)
def main():
    batches, other = queue.Queue(), queue.Queue()
    Loader({}).start()
    batches.get()
main()
"""
STRANGER = """
import os, threading, time
def pulse(callback):
    more_than_a_walk_takes_in = [[] for _ in range(30_000)]
    while not os.path.exists("done"):
        time.sleep(0.2)
    callback()
def start(callback=int):
    threading.Thread(target=pulse, args=(callback,), daemon=True).start()
"""
BESIDE_A_STRANGER = """
import queue, sys, threading, time
sys.path.append("site-packages")
import beacon
batches = queue.Queue()
"""
PACED = """
import random, socket, time
def pause():
{}
for step in range(70):
    time.sleep(0.05)
    if step == 65:
        pause()
"""


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
@pytest.mark.parametrize(("held", "expected"), [("batches", ("hung", "thread-died")), ("other", ("stalled", ""))])
def test_a_dead_thread_is_a_fault_only_if_it_held_what_is_waited_on(jobs, version, held, expected):
    run(jobs, "--stall", "1", "--", python(version), jobs.script(HEARTBEAT + DIES.format(held))).says("Report:")

    assert [(each["verdict"], each["fault"]) for each in reports(jobs)] == [expected]


def beside_a_stranger(jobs, source, *options):
    (jobs.folder / "site-packages/beacon").mkdir(parents=True)
    jobs.script(STRANGER, "site-packages/beacon/__init__.py")
    return run_python(jobs, BESIDE_A_STRANGER + textwrap.dedent(source), *options)


@pytest.mark.parametrize(("callback", "rules"), [("", ["fault"]), ("lambda: batches.put(1)", ["waker"])])
def test_a_stranger_delays_an_ending_unless_it_is_seen_to_reach_the_wait(jobs, callback, rules):
    source = f"""
        beacon.start({callback})
        threading.Thread(target=lambda: batches.put(1 / 0)).start()
        batches.get()
    """
    job = beside_a_stranger(jobs, source, "--stall", "1", "-v")
    if callback:
        until_quiet_for(job, 11)
        (jobs.folder / "done").touch()

    assert status(job) == (0 if callback else 124), job.output
    assert [each["rule"] for each in reports(jobs)] == rules
    assert callback or reports(jobs)[-1]["stalled_for"] >= 10
    assert "STALLED" in job.output


def test_a_library_that_finds_its_callback_by_name_is_not_cleared(jobs):
    (jobs.folder / "site-packages").mkdir()
    library = """
        import importlib, time
        def run(module, name):
            time.sleep(4)
            getattr(importlib.import_module(module), name)()
    """
    jobs.script(library, "site-packages/later.py")
    source = """
        threading.Thread(target=__import__("later").run, args=("__main__", "wake")).start()
        def wake():
            batches.put(1)
        batches.get()
    """
    job = beside_a_stranger(jobs, source, "--stall", "1")

    assert status(job) == 0, job.output


@pytest.mark.parametrize(("last", "expected"), [("None", 124), ("batches.put(1)", 0)])
def test_a_timer_that_renews_itself_keeps_its_reach(jobs, last, expected):
    source = f"""
        import queue, threading
        batches = queue.Queue()
        def tick(left):
            timer = threading.Timer(0.3, tick, [left - 1])
            timer.daemon = True
            timer.start() if left else {last}
        tick({10**6 if expected else 20})
        threading.Thread(target=lambda: batches.put(1 / 0)).start()
        batches.get()
    """

    assert status(run_python(jobs, source, "--stall", "1")) == expected


def until_quiet_for(job, seconds):
    until(lambda: any(float(each) >= seconds for each in re.findall(r"quiet for ([\d.]+) s", job.output)), "quiet")


def test_a_ring_is_ended_at_once_beside_a_stranger(jobs):
    source = """
        beacon.start()
        locks, barrier = [threading.Lock() for _ in range(3)], threading.Barrier(3)
        def take(first):
            with locks[first]:
                barrier.wait()
                with locks[first - 1]:
                    pass
        for first in (1, 2):
            threading.Thread(target=take, args=(first,), daemon=True).start()
        take(0)
    """
    job = beside_a_stranger(jobs, source, "--stall", "600")

    assert (status(job), reports(jobs)[-1]["rule"]) == (124, "ring"), job.output


def test_a_parked_launcher_works_while_its_children_do(jobs):
    source = """
        import multiprocessing, threading
        def work():
            while True:
                sum(range(10**5))
        multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
        print("ready", flush=True)
        forever = threading.Event()
        forever.wait()
    """
    job = jobs.python(source).says("ready")

    assert attach(jobs, job.pid, "--stall", "2")["rule"] == "parked-beside-work"


def test_a_job_under_a_debugger_is_judged_by_itself(jobs):
    script = jobs.script("import time\nend = time.time() + 5\nwhile time.time() < end:\n    sum(range(10**5))")
    gdb = ["gdb", "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "run", "--args"]
    job = run(jobs, "--stall", "1", "--kill-after", "1", "--", *gdb, sys.executable, script)

    assert (status(job), reports(jobs)) == (0, []), job.output


@pytest.mark.parametrize(("ending", "gone"), [("sleep(1000)", False), ("", True)], ids=["lives", "has ended"])
def test_a_c_thread_keeps_its_rlock_between_callbacks(jobs, ending, gone):
    code = f"""
        #include <pthread.h>
        #include <unistd.h>
        static void *run(void *take) {{ ((void (*)(void))take)(); write(1, "taken\\n", 6); {ending}; return 0; }}
        void start(void *take) {{ pthread_t thread; pthread_create(&thread, 0, run, take); }}
    """
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", jobs.folder / "own.so", jobs.script(code, "own.c")], check=True)
    source = """
        import ctypes, threading
        guard, taken = threading.RLock(), threading.Event()
        take = ctypes.CFUNCTYPE(None)(lambda: (guard.acquire(), taken.set()))
        ctypes.CDLL("./own.so").start(take)
        taken.wait()
        guard.acquire()
    """
    report = attach(jobs, jobs.python(source).says("taken").pid, "--stall", "1")

    assert (report["processes"][0]["threads"][0]["wait"]["holder_gone"], report["verdict"] == "hung") == (gone, gone)


@pytest.mark.parametrize(
    ("pause", "expected"),
    [
        ("near, far = socket.socketpair()\nnear.settimeout(14)\ntry: near.recv(1)\nexcept OSError: pass", 0),
        ("for attempt in range(9):\n    time.sleep(0.2 * 1.5**attempt)", 0),
        ("x, end = 0.0, time.time() + 14\nwhile time.time() < end:\n    x += random.random()\n    time.sleep(0.05)", 0),
        ("began = time.time()\nwhile True:\n    so_far = time.time() - began\n    time.sleep(0.2)", 124),
    ],
    ids=["its own timeout", "a growing back-off", "an inner loop", "a steady poll"],
)
def test_auto_leaves_a_step_that_takes_its_own_time(jobs, pause, expected):
    job = run_python(jobs, PACED.format(textwrap.indent(pause, "    ")), "--stall", "1", "--kill-after", "auto")

    assert status(job) == expected, job.output


RESULT_BESIDE_A_DEAD_WORKER = """
import asyncio, concurrent.futures, multiprocessing
pool = multiprocessing.get_context("fork").Pool(1)
lost = pool.apply_async(os._exit, (1,))
pool.apply(abs, (-1,))
idle = concurrent.futures.ProcessPoolExecutor(1)
idle.submit(abs, -1).result()
{}
"""


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        ("lost.get()", "hung"),
        ("concurrent.futures.wait([concurrent.futures.Future()])", "stalled"),
        ("async def main(): await asyncio.Queue().get()\nasyncio.run(main())", "stalled"),
    ],
    ids=["the worker's result", "a future that no process was to complete", "an idle event loop"],
)
def test_a_dead_worker_is_a_fault_only_for_a_result_that_comes_from_a_process(jobs, wait, expected):
    run_python(jobs, HEARTBEAT + RESULT_BESIDE_A_DEAD_WORKER.format(wait), "--stall", "1").says("Report:")

    assert [each["verdict"] for each in reports(jobs)] == [expected]


@pytest.mark.parametrize(
    ("death", "expected"),
    [
        ("os.fork() or os.kill(os.getpid(), 9)", "hung"),
        ("child = subprocess.Popen(['sh', '-c', 'kill -9 $$'])", "stalled"),
        ("subprocess.call(['sh', '-c', 'kill -9 $$'])", "stalled"),
    ],
    ids=["a fork", "another program", "another program that was reaped"],
)
def test_a_child_that_died_before_any_look_is_a_fault_only_if_it_was_python(jobs, death, expected):
    source = f"import os, subprocess\nreader, writer = os.pipe()\n{death}\n{HEARTBEAT}\nos.read(reader, 1)"

    run_python(jobs, source, "--stall", "1").says("Report:")

    assert [each["verdict"] for each in reports(jobs)] == [expected]


HOLDS_A_LOCK_AND_AWAITS_A_SEMAPHORE = """
import multiprocessing
def work(slots):
    lock, is_taken = threading.RLock(), threading.Event()
    def consume():
        with lock:
            is_taken.set()
            slots.acquire()
    def produce():
        with lock:
            slots.release()
    threading.Thread(target=consume).start()
    is_taken.wait()
    {}
    with lock:
        pass
slots = multiprocessing.Semaphore(0)
"""
IN_A_CHILD = """
child = multiprocessing.get_context("fork").Process(target=work, args=[slots])
child.start()
child.join()
"""


@pytest.mark.parametrize("call", ["work(slots)", IN_A_CHILD], ids=["in the first process", "in a child"])
@pytest.mark.parametrize(
    ("start", "expected"),
    [("threading.Thread(target=produce).start()", ("hung", "ring")), ("", ("stalled", ""))],
    ids=["its producer needs the lock", "a main thread is only assumed to be its producer"],
)
def test_a_ring_through_a_shared_semaphore_needs_a_thread_that_was_seen_to_reach_it(jobs, call, start, expected):
    source = HEARTBEAT + HOLDS_A_LOCK_AND_AWAITS_A_SEMAPHORE.format(start) + call
    run_python(jobs, source, "--stall", "1").says("Report:")

    assert [(each["verdict"], each["fault"]) for each in reports(jobs)] == [expected]
