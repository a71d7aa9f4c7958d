"""`run --restarts`."""

import os
import signal
import sys

import pytest

from hangdoc.modes.run.restarts import Aftermath, Attempt, why_not
from tests.support.jobs import ROOT, until
from tests.support.watching import STARVED, hangdoc, outcomes, reports, run, run_python, status
from tests.support.webhook import webhook

HANGS_IN_NEW_PLACES = """
import os, queue, signal, sys, threading
attempt = int(os.environ["HANGDOC_RESTART"])
own = sorted(name for name in os.environ if name.startswith("HANGDOC_LAST"))
blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
print("attempt", attempt, own, blocked, len(os.listdir("/proc/self/fd")), flush=True)
if attempt == 0:
    queue.Queue().get()
elif attempt == 1:
    threading.Event().wait()
sys.exit(7)
"""
HANGS_ON_SIGTERM = """
import queue, signal, time
signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, signal.SIG_DFL) and queue.Queue().get())
print("ready", flush=True)
time.sleep(1000)
"""
CLEAN = Aftermath(signalled=False, has_peers=False, survivors=False, gpu_is_free=True)


def test_each_attempt_starts_alike_and_keeps_its_incident_and_the_last_gives_the_status(jobs):
    job = run_python(jobs, HANGS_IN_NEW_PLACES, "--stall", "2", "--restarts", "5", "--record", "looks")

    assert (status(job), len(reports(jobs))) == (7, 2), job.output
    assert outcomes(jobs) == [["reported", "ended", "restarted"]] * 2
    starts = [line.split(" ", 2) for line in job.output.splitlines() if line.startswith("attempt")]
    assert ([each[1] for each in starts], len({each[2] for each in starts})) == (["0", "1", "2"], 1)
    assert sorted(path.name for path in jobs.folder.glob("looks*")) == ["looks", "looks.1", "looks.2"]


def test_the_restarts_run_out(jobs):
    job = run_python(jobs, HANGS_IN_NEW_PLACES, "--stall", "2", "--restarts", "1")

    assert (status(job), "--restarts 1 is used up" in job.output) == (124, True), job.output


def test_the_same_hang_twice_running_stops_the_restarts(jobs):
    job = run_python(jobs, STARVED, "--stall", "2", "--restarts", "5")

    assert (status(job), job.output.count("ready\n")) == (124, 2)
    assert "hung in the same way twice running" in job.output


@pytest.mark.parametrize("own", [0, 1, 124])
def test_a_job_that_ended_by_itself_is_not_restarted(jobs, own):
    job = run(jobs, "--restarts", "3", "--", "sh", "-c", f"echo ran; sleep 1; exit {own}")

    assert (status(job), job.output) == (own, "ran\n")


def test_a_job_that_was_told_to_stop_and_then_hung_is_not_restarted(jobs):
    job = run_python(jobs, HANGS_ON_SIGTERM, "--stall", "2", "--restarts", "3").says("ready")
    job.send_signal(signal.SIGTERM)

    assert (status(job), job.output.count("ready\n")) == (124, 1)
    assert "a person or a scheduler has signalled it" in job.output


def test_one_rank_of_many_is_refused(jobs):
    done = hangdoc(jobs, "run", "--restarts", "1", "--", "true", env=os.environ | {"RANK": "0", "WORLD_SIZE": "2"})

    assert (done.returncode, "torchrun --max-restarts" in done.stderr) == (125, True)


@pytest.mark.parametrize(
    ("this", "aftermath", "words"),
    [
        (Attempt(2, "hd1", 200), CLEAN, ""),
        (Attempt(2, "hd2", 100), CLEAN, ""),
        (Attempt(2, "hd1", 100), CLEAN, "no new step"),
        (Attempt(2, "hd1", None), CLEAN, "no new step"),
        (Attempt(2, "hd2", 200), CLEAN._replace(survivors=True), "still there"),
        (Attempt(2, "hd2", 200), CLEAN._replace(gpu_is_free=False), "GPU memory"),
        (Attempt(2, "hd2", 200), CLEAN._replace(has_peers=True), "one rank of many"),
    ],
)
def test_what_stops_a_second_restart(this, aftermath, words):
    reason = why_not(3, Attempt(1, "hd1", 100), this, aftermath)

    assert (words in reason, bool(reason)) == (True, bool(words))


@pytest.mark.usefixtures("with_tensorflow")
def test_the_example_hangs_is_ended_announced_and_restarted_and_finishes(jobs):
    with webhook() as hook:
        options = ("--stall", "2", "--kill-after", "auto", "--restarts", "3", "--notify", hook.url)
        job = run(jobs, *options, "--", sys.executable, ROOT / "examples/resume.py")

        assert status(job, 300) == 0, job.output
        [message] = until(lambda: hook.messages, "a message")
    assert ("Pace: Step 50 has taken" in message, "Restart 1 of 3 follows" in message) == (True, True), message
    assert [job.output.count(f"Epoch {epoch}/3") for epoch in (1, 2, 3)] == [1, 2, 1]
