"""The real NVML binding against a stand-in library, with a job that has a file of the driver's name open."""

import os
import shlex
import sys

import pytest

from hangdoc.linux import procfs
from tests.support.jobs import HANGDOC, until
from tests.support.nvml import StandIn, User, card
from tests.support.watching import EXIT_AFTER_OOM, reports, status

ON_THE_CARD = """
import os, time
device = open("/dev/nvidia0")
print("pid", os.getpid(), flush=True)
while not os.path.exists("go"):
    time.sleep(0.02)
"""
NATIVE_WAIT = """
import ctypes
def step():
    semaphore = ctypes.create_string_buffer(32)
    ctypes.CDLL(None).sem_wait(semaphore)
step()
"""
SPIN = "void until(volatile long *done, long wanted) { while (*done < wanted); }"
STEPS = """
import ctypes, itertools, mmap, time
with open("done", "r+b") as file:
    done = ctypes.c_long.from_buffer(mmap.mmap(file.fileno(), 8))
for step in range(1, 25):
    ctypes.CDLL("./libjob.so").until(ctypes.byref(done), ctypes.c_long(step))
"""


@pytest.fixture
def start(jobs):
    def start(source, busy, *options, flags=""):
        stand_in = StandIn(jobs.folder)
        jobs.script(ON_THE_CARD + source)
        command = shlex.join([HANGDOC, "run", "--stall", "2", "--grace", "1", *options, "--", sys.executable, "job.py"])
        private_dev = (
            "mkdir dev; mount --rbind /dev dev; mount -t tmpfs none /dev; touch /dev/nvidia0; ln -s $PWD/dev/* /dev"
        )
        job = jobs.start(
            "unshare", "-rm", "sh", "-c", f"{private_dev}; exec {command}", env=os.environ | stand_in.environment
        )
        job.job_pid = int(job.says("pid").output.split()[1])
        job.stand_in = stand_in
        stand_in.show(card(User(job.job_pid, busy), flags=flags))
        (jobs.folder / "go").touch()
        return job

    return start


def test_a_busy_gpu_under_an_idle_cpu_is_only_stalled_until_it_too_is_idle(jobs, start):
    job = start(NATIVE_WAIT, True).says("Report:")
    assert [(report["verdict"], "GPU that is busy" in report["reason"]) for report in reports(jobs)] == [
        ("stalled", True)
    ]
    job.stand_in.show(card(User(job.job_pid, False)))
    until(lambda: procfs.stat(job.job_pid) is None)
    job.stand_in.show(card())

    assert status(job) == 124
    assert reports(jobs)[-1]["verdict"] == "hung"
    assert "Its 1.0 GiB of GPU memory was freed." in job.output


def test_a_gpu_that_cannot_be_read_is_no_evidence(jobs, start):
    job = start(NATIVE_WAIT, False, "--kill-after", "6", flags="hang")

    assert status(job) == 124
    assert {report["verdict"] for report in reports(jobs)} == {"stalled"}
    assert "did not answer" in job.output


def test_after_an_oom_the_gpu_does_not_count_and_memory_that_stays_is_told(jobs, start):
    job = start(EXIT_AFTER_OOM, True)

    assert status(job) == 124
    assert reports(jobs)[-1]["verdict"] == "hung"
    assert "The driver still holds 1.0 GiB" in job.output


def test_a_loop_that_spins_in_a_new_call_at_each_step_is_working(jobs, start):
    jobs.library(SPIN)
    (jobs.folder / "done").write_bytes(bytes(8))
    job = start(STEPS, True, "--kill-after", "2")
    device = """
        import time
        with open("done", "r+b", buffering=0) as done:
            for step in range(1, 25):
                time.sleep(0.4)
                done.seek(0)
                done.write(bytes([step]))
    """
    jobs.start(sys.executable, jobs.script(device, "device.py"))

    assert (status(job), reports(jobs)) == (0, []), job.output


def test_a_slowdown_on_a_card_that_is_too_hot_is_put_down_to_that(jobs, start):
    source = "for step in range(10**6):\n    time.sleep(0.2 if os.path.exists('hot') else 0.02)"
    job = start(source, True, "-v", flags="hot")
    job.await_looks(5)  # By then its usual pace is known.
    (jobs.folder / "hot").touch()

    (report,) = until(lambda: reports(jobs), "a report")

    assert report["verdict"] == "slow"
    assert "Its GPU runs at 345 of 1,980 MHz, because it is too hot." in report["findings"][0]["summary"]
