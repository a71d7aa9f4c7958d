"""A job that will live is not stopped, with perf_event_open or without it."""

import json
import os
import subprocess
import sys

import pytest

from hangdoc.capture.native.stacks import native_stacks
from hangdoc.linux import procfs, tasks
from tests.capture.looks import ready
from tests.support.jobs import PATIENCE, PROGRAMS, until
from tests.support.pythons import require
from tests.support.watching import DEADLOCK, refusing, reports, run_python, status

SLOW_MOUNT = ("unshare", "-rmi", sys.executable, PROGRAMS / "capture/slow_mount.py", "mount")
LOOPS = """
int getppid(void);
void spins(volatile int *done) { while (!*done); }
void calls(void) { for (;;) getppid(); }
void sums(volatile int *done, double *total) { double sum = 0; while (!*done) sum += 0.5; *total = sum; }
"""
CAPTURES = """
import sys
from hangdoc.capture.native.stack_copy import copy_stacks
from hangdoc.capture.native.stacks import native_stacks
from hangdoc.linux import arch, procfs
rounds, *pids = map(int, sys.argv[1:])
for number in range(rounds):
    pid = pids[number % len(pids)]
    # Only the copy touches the job.
    if number % 100 < len(pids):
        assert native_stacks(pid).stacks
    else:
        assert copy_stacks(pid, procfs.AddressSpace(pid), arch.HOST).threads
"""


@pytest.fixture(params=["with perf", "without perf"])
def confined(request, jobs):
    """The words that start a program with the one or the other."""
    if request.param == "without perf":
        return [refusing(jobs, "perf_event_open")]
    require(os.geteuid() == 0 or int(procfs.text("/proc/sys/kernel/perf_event_paranoid")) <= 2, "perf_event_open")
    return []


def answer(confined, module, expression):
    source = f"import json; from hangdoc.capture.{module} import *; print(json.dumps({expression}))"
    return json.loads(subprocess.check_output([*confined, sys.executable, "-c", source], timeout=PATIENCE))


def waits(pid):
    return procfs.fields(f"/proc/{pid}/status")["voluntary_ctxt_switches"]


def looping(jobs, function):
    source = f"""
        import ctypes
        library, room = ctypes.CDLL({str(jobs.library(LOOPS))!r}), ctypes.create_string_buffer(16)
        print("ready", flush=True)
        library.{function}(room, room)
    """
    pid = jobs.python(source).says("ready").pid
    began = tasks.counters(pid, pid).cpu
    until(lambda: tasks.counters(pid, pid).cpu > began + 50_000_000)
    return pid


def functions(confined, pid):
    frames = f"[frame.function for stack in native_stacks({pid}).stacks.values() for frame in stack.frames]"
    return answer(confined, "native.stacks", frames)


@pytest.mark.parametrize(
    "call",
    [
        "libc.epoll_wait(libc.epoll_create1(0), room, 1, -1)",
        "libc.sigwaitinfo(room, None)",
        "libc.semop(libc.semget(0, 1, 0o600), struct.pack('Hhh', 0, -1, 0), 1)",
        "libc.recv(near.fileno(), room, 1, 0)",
        "libc.read(os.pipe()[0], room, 1)",
        "libc.sem_wait(room)",
        "libc.sleep(3600)",
    ],
    ids=lambda call: call.partition("(")[0],
)
def test_a_blocked_thread_is_not_woken_and_has_all_its_frames(jobs, call):
    source = f"""
        import ctypes, os, socket, struct
        libc, room, (near, far) = ctypes.CDLL(None), ctypes.create_string_buffer(128), socket.socketpair()
        near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 3600, 0))
        print("ready", flush=True)
        {call}
    """
    # In a namespace of its own, the System V semaphore goes with the job.
    pid = ready(jobs.start("unshare", "-ri", sys.executable, jobs.script(source)))
    before = tasks.counters(pid, pid)
    found = native_stacks(pid)

    assert (tasks.counters(pid, pid), found.frozen) == (before, 0)
    functions = [frame.function for frame in found.stacks[pid].frames]
    assert {"_PyEval_EvalFrameDefault", "ffi_call", "__libc_start_main"} <= set(functions), functions


def test_an_open_on_a_slow_mount_is_not_interrupted(jobs):
    require(os.access("/dev/fuse", os.W_OK), "FUSE")
    source = "import ctypes, os; print('ready', os.getpid(), flush=True); ctypes.CDLL(None).open(b'mount/weights', 0)"
    job = jobs.start(*SLOW_MOUNT, 3600, sys.executable, "-c", source).says("opening")
    pid = int(job.output.split()[1])
    until(lambda: tasks.read_tasks(pid, {})[pid].syscall)
    before = tasks.counters(pid, pid)

    assert "open" in native_stacks(pid).stacks[pid].frames[0].function
    assert (tasks.counters(pid, pid), job.poll()) == (before, None)


def test_large_writes_are_not_cut_short(jobs, confined):
    job = jobs.start(sys.executable, PROGRAMS / "capture/large_writes.py", stdin=subprocess.PIPE).says("ready")
    captures = jobs.start(*confined, sys.executable, jobs.script(CAPTURES), 100, job.pid)

    assert status(captures) == 0, captures.output
    job.stdin.close()
    assert status(job) == 0
    meant, arrived = map(int, job.output.split()[-2:])
    assert meant == arrived > 0


def test_a_thread_that_stays_in_its_own_code_is_stopped_only_if_it_cannot_be_sampled(jobs, confined):
    pid = looping(jobs, "spins")
    before, found = waits(pid), functions(confined, pid)

    assert (found[0], "__libc_start_main" in found) == ("spins", True)
    assert (waits(pid) != before) == bool(confined)


def test_a_thread_that_makes_system_calls_is_never_stopped(jobs, confined):
    pid = looping(jobs, "calls")
    before = waits(pid)

    assert ("calls" in functions(confined, pid)) == (not confined)
    assert answer(confined, "probes.spin", f"spin_of({pid}, {pid}, True)") == ("no" if confined else "yes")
    assert waits(pid) == before


@pytest.mark.parametrize(("function", "spin"), [("spins", "yes"), ("sums", "no")])
def test_a_spin_is_told_from_work_in_floating_point_registers(jobs, confined, function, spin):
    pid = looping(jobs, function)

    assert answer(confined, "probes.spin", f"spin_of({pid}, {pid}, True)") == spin


def test_with_no_working_unwinder_a_deadlock_is_still_ended(jobs):
    jobs.script("#!/bin/sh\nexit 1\n", "gdb").chmod(0o755)
    jobs.script("", "libdw.so.1")
    (jobs.folder / "pystack").mkdir()
    jobs.script("", "pystack/__init__.py")
    hidden = {name: str(jobs.folder) for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")}
    hidden["PATH"] += f":{os.environ['PATH']}"
    job = run_python(jobs, DEADLOCK, "--stall", "1", env=os.environ | hidden)

    assert status(job, 30) == 124
    assert "No native stacks" in " ".join(reports(jobs)[-1]["processes"][0]["gaps"])


@pytest.mark.heavy
def test_ten_thousand_captures_change_no_byte_and_fail_no_call(jobs, confined):
    require(os.access("/dev/fuse", os.W_OK), "FUSE")
    breakable = (sys.executable, PROGRAMS / "capture/breakable.py", "mount/weights")
    waiter = jobs.start(*SLOW_MOUNT, 0.01, *breakable, stdin=subprocess.PIPE).says("ready")
    writer = jobs.start(sys.executable, PROGRAMS / "capture/large_writes.py", stdin=subprocess.PIPE).says("ready")
    pids = [job.output.split()[1] for job in (waiter, writer)]
    captures = jobs.start(*confined, sys.executable, jobs.script(CAPTURES), 10_000, *pids)

    assert status(captures, 3600) == 0, captures.output
    for job in (waiter, writer):
        job.stdin.close()
        assert status(job) == 0
    finished, surprises = json.loads(waiter.output.splitlines()[-1])
    assert (finished.keys() >= {"open", "write", "recv", "epoll_wait", "sleep", "poll"}, surprises) == (True, {})
    meant, arrived = map(int, writer.output.split()[-2:])
    assert meant == arrived > 0
