"""Under real gVisor, which shows no thread's system call."""

import os
import shutil
import sys

import pytest

from tests.support.jobs import HANGDOC
from tests.support.pythons import VERSIONS, python, require
from tests.support.watching import DEADLOCK, EXIT_AFTER_OOM, STARVED, status

pytestmark = pytest.mark.heavy


def sandboxed(jobs, *command):
    require(shutil.which("runsc") and os.geteuid() == 0, "gVisor and root")
    return jobs.start("runsc", "--network=none", "--ignore-cgroups", "do", "--cwd", jobs.folder, *command)


def in_sandbox(jobs, source, *options, interpreter=sys.executable):
    return sandboxed(jobs, HANGDOC, "run", "--stall", "1", *options, "--", interpreter, jobs.script(source))


def test_a_sleeper_outlives_kill_after(jobs):
    source = """
        import glob, time
        while not glob.glob("hangdoc-reports/*/report.md"):
            time.sleep(10)
        time.sleep(5)
    """
    job = in_sandbox(jobs, source, "--kill-after", "2")

    assert status(job) == 0, job.output
    assert "Its waits cannot be read here" in " ".join(job.output.split())


def test_so_does_a_thread_that_waits_for_a_sleepers_lock(jobs):
    source = """
        import threading, time
        lock, taken = threading.RLock(), threading.Event()
        def save():
            with lock:
                taken.set()
                time.sleep(10)
        threading.Thread(target=save).start()
        taken.wait()
        with lock:
            pass
    """
    job = in_sandbox(jobs, source, "--kill-after", "2")

    assert status(job) == 0, job.output


def test_so_do_threads_that_hand_a_lock_to_and_fro(jobs):
    source = """
        import threading, time
        lock = threading.RLock()
        def work():
            for _ in range(25):
                with lock:
                    time.sleep(0.2)
        threading.Thread(target=work).start()
        work()
    """
    job = in_sandbox(jobs, source, "--kill-after", "2")

    assert status(job) == 0, job.output


def test_a_job_whose_progress_has_stopped_is_ended(jobs):
    job = in_sandbox(jobs, STARVED, "--kill-after", "2", "--progress", "ready")

    assert status(job) == 124, job.output


def test_a_hang_at_exit_after_an_oom_is_ended(jobs):
    job = in_sandbox(jobs, EXIT_AFTER_OOM)

    assert (status(job), "HUNG" in job.output) == (124, True), job.output


@pytest.mark.parametrize("version", VERSIONS)
def test_a_lock_cycle_is_reported_with_its_lines(jobs, version):
    job = in_sandbox(jobs, DEADLOCK, interpreter=python(version))

    assert (status(job), "DEADLOCKED" in job.output) == (124, True), job.output
    assert all(line in job.output for line in ("save() at job.py:7", "train() at job.py:12")), job.output


@pytest.mark.parametrize(
    "source",
    [
        DEADLOCK.replace("with first:\n            pass", "first.acquire(timeout=6)"),
        "import os, signal; signal.signal(signal.SIGALRM, lambda *_: os._exit(0)); signal.alarm(6)" + DEADLOCK,
    ],
    ids=["a timeout", "an alarm"],
)
def test_a_cycle_that_breaks_by_itself_is_spared(jobs, source):
    job = in_sandbox(jobs, source)

    assert status(job) == 0, job.output


def test_a_report_breaks_no_call(jobs):
    source = """
        import ctypes, glob, threading
        libc = ctypes.CDLL(None)
        with threading.Lock():
            pass
        while not glob.glob("hangdoc-reports/*/report.md"):
            assert libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(64), 1, 8000) == 0
    """
    job = in_sandbox(jobs, source)

    assert (status(job), "STALLED" in job.output) == (0, True), job.output


def test_the_doctor_names_the_sandbox_and_proves_a_deadlock_with_native_stacks(jobs):
    job = sandboxed(jobs, HANGDOC, "doctor")

    assert status(job) == 0, job.output
    assert all(words in job.output for words in ("gVisor does not show", "unwound 2 threads", "proved a deadlock"))
