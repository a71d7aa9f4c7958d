"""One long native call keeps its digest, whatever other threads do, and the next call gets another."""

import os

import pytest

from tests.capture.looks import look
from tests.support.jobs import until
from tests.support.pythons import VERSIONS, python

SPIN = """
#include <stdio.h>
void until(volatile long *done, long wanted) { puts("spinning"); fflush(stdout); while (*done < wanted); }
"""
JOB = """
import ctypes, itertools, os, threading
done, until, lines = ctypes.c_long(), ctypes.CDLL("./libjob.so").until, itertools.count()
def follow():
    for command in open("commands"):
        done.value += command == "finish\\n"
        os.write(1, b"followed %d\\n" % next(lines))
def leave_pointers():
    a = b = c = d = e = f = g = h = i = j = k = l = m = n = o = p = q = r = s = t = u = v = w = x = y = z = lines
def train():
    for step in range(1, 3):
        leave_pointers()
        until(ctypes.byref(done), ctypes.c_long(step))
threading.Thread(target=follow, daemon=True).start()
train()
"""


@pytest.fixture(params=VERSIONS)
def spinning(request, jobs):
    """A job in its first call, and a way to give its other thread a command."""
    jobs.library(SPIN)
    os.mkfifo(jobs.folder / "commands")
    with open(jobs.folder / "commands", "r+b", buffering=0) as commands:
        yield jobs.python(JOB, python(request.param)).says("spinning"), commands


def digest_of(job):
    return until(lambda: look(job.pid).digests.get(job.pid), "a digest")


def test_another_threads_iterator_that_a_finished_call_once_held_does_not_count(spinning):
    job, commands = spinning
    before = digest_of(job)
    commands.write(b"count\n")
    job.says("followed 0")

    assert digest_of(job) == before


def test_the_next_call_on_the_same_line_is_told_apart(spinning):
    job, commands = spinning
    before = digest_of(job)
    commands.write(b"finish\n")
    until(lambda: job.output.count("spinning") == 2, "the second call")

    assert digest_of(job) != before
