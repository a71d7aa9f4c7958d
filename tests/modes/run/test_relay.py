"""The relay tears no write, leaves /dev/null alone, and outlives the supervisor."""

import os
import signal
import socket
import subprocess
import sys
import tty
from contextlib import suppress

import pytest

from hangdoc.linux import procfs
from tests.support.jobs import until
from tests.support.watching import named, run, run_python, status

RECORDS = 4000
WRITES_RECORDS = f"""
import os, random, signal, sys
letter, end = sys.argv[1].encode(), sys.argv[2].encode()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
open(letter, "w").close()
signal.sigwait([signal.SIGUSR1])
for _ in range({RECORDS}):
    os.write(1, letter * random.choice([1, 150, 1000, 4095]) + end)
"""
COUNTS_UNTIL_TOLD = """
import itertools, os
open("started", "w").close()
for number in itertools.count():
    os.write(1, b"%d\\n" % number)
    if os.path.exists("done"):
        break
for number in range(number + 1, number + 50_000):
    os.write(1, b"%d\\n" % number)
with open("draft", "w") as last:
    last.write(str(number))
os.rename("draft", "last")
"""


def ends_of(kind):
    if kind == "socket":
        return [end.detach() for end in socket.socketpair()]
    if kind == "terminal":
        ends = os.openpty()
        tty.setraw(ends[1])
        return ends
    ends = os.pipe()
    os.set_blocking(ends[1], kind == "pipe")
    return ends


def all_from(fd):
    parts = []
    with open(fd, "rb", buffering=0) as source, suppress(OSError):  # A terminal ends with an error.
        while part := source.read(3000):
            parts.append(part)
    return b"".join(parts)


@pytest.mark.parametrize(("kind", "end"), [("pipe", "\n"), ("pipe", ";"), ("non-blocking pipe", ";"), ("socket", ";")])
def test_jobs_that_share_a_destination_get_no_write_torn(jobs, kind, end):
    reader, writer = ends_of(kind)
    script = jobs.script(WRITES_RECORDS)
    ranks = [run(jobs, "--", sys.executable, script, letter, end, stdout=writer) for letter in "ab"]
    os.close(writer)
    until(lambda: all((jobs.folder / letter).exists() for letter in "ab"), "both jobs")
    for rank in ranks:
        rank.send_signal(signal.SIGUSR1)
    records = all_from(reader).split(end.encode())[:-1]

    assert len(records) == 2 * RECORDS
    assert sum(len(set(record)) != 1 or len(record) not in (1, 150, 1000, 4095) for record in records) == 0


def test_short_lines_fit_in_a_pipe_that_is_read_only_afterwards(jobs):
    job = run(jobs, "--", "sh", "-c", "for n in $(seq 100); do echo $n; sleep 0.002; done", stdout=subprocess.PIPE)

    assert status(job) == 0
    assert len(job.stdout.readlines()) == 100


def test_dev_null_is_the_jobs_own_descriptor(jobs):
    job = run(jobs, "--", "readlink", "/proc/self/fd/2", stderr=subprocess.DEVNULL)

    assert (status(job), job.output) == (0, "/dev/null\n")


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_the_job_and_all_its_output_outlive_the_supervisor(jobs, kind):
    reader, writer = ends_of(kind)
    job = run_python(jobs, COUNTS_UNTIL_TOLD, stdout=writer)
    os.close(writer)
    start = os.read(reader, 100)
    job.kill()
    status(job)
    (jobs.folder / "done").touch()
    numbers = (start + all_from(reader)).split()

    assert (jobs.folder / "last").exists()
    assert numbers == [b"%d" % number for number in range(int((jobs.folder / "last").read_text()) + 1)]


def test_a_job_whose_output_is_discarded_outlives_the_supervisor(jobs):
    job = run_python(jobs, COUNTS_UNTIL_TOLD, stdout=subprocess.DEVNULL)
    until((jobs.folder / "started").exists, "the job")
    job.kill()
    status(job)
    (jobs.folder / "done").touch()

    assert until(lambda: (jobs.folder / "last").exists() or job.output, "the job's end") is True


def test_a_relay_that_is_killed_is_replaced(jobs):
    job = run(jobs, "--", "sh", "-c", "read word; echo $word", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    relay = named(job, "hangdoc-relay")
    os.kill(relay.pid, signal.SIGKILL)
    until(lambda: not procfs.stat(relay.pid), "the relay to be reaped")

    assert (job.communicate(b"still here\n")[0], job.returncode) == (b"still here\n", 0)


def test_no_relay_is_left_for_another_to_reap(jobs):
    job = run(jobs, "--", "cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    relay = named(job, "hangdoc-relay")
    job.stdin.close()

    assert (status(job), procfs.stat(relay.pid)) == (0, None)
