import gzip
import os
import random
import resource
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from hangdoc.model.errors import HangdocError
from hangdoc.model.snapshot import Wait
from hangdoc.parse.core import core_file
from hangdoc.parse.core.core_file import read_core
from hangdoc.parse.core.core_notes import is_core, read_notes
from tests.parse.pastes import functions
from tests.parse.ring import settled, start_ring
from tests.support.jobs import Jobs
from tests.support.pythons import require

LIBRARY = """
#include <pthread.h>
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
void *wait_natively(void *unused) { pthread_mutex_lock(&lock); return &lock; }
void start(void) { pthread_t thread; pthread_mutex_lock(&lock); pthread_create(&thread, 0, wait_natively, 0); }
"""
PYTHON_JOB = """
import ctypes, threading

def train(password):
    print("ready", flush=True)
    threading.Event().wait()

ctypes.CDLL("./libjob.so").start()
train("hunter2")
"""


def gcore(job, folder):
    subprocess.run([require(shutil.which("gcore"), "gcore"), "-o", folder / "core", str(job.pid)], check=True)
    return folder / f"core.{job.pid}"


def kernel_core(job, folder):
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this kernel sends cores elsewhere")
    _, most = resource.prlimit(job.pid, resource.RLIMIT_CORE)
    if most != resource.RLIM_INFINITY:
        pytest.skip("the size of cores is limited")
    resource.prlimit(job.pid, resource.RLIMIT_CORE, (most, most))
    job.send_signal(signal.SIGABRT)
    job.wait()
    return next(folder.glob("core*"))


@pytest.fixture(autouse=True)
def leave_no_cores(tmp_path):
    yield
    for core in tmp_path.glob("core*"):
        core.unlink()


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """gcore's core of a deadlock, and the pid."""
    jobs = Jobs(tmp_path_factory.mktemp("ring"))
    try:
        job = start_ring(jobs)
        core = gcore(job, jobs.folder)
    finally:
        jobs.end()
    yield core, job.pid
    core.unlink()


def python_core(jobs, dump):
    jobs.library(LIBRARY, "-O0")
    job = settled(jobs.python(PYTHON_JOB), threads=2)
    return dump(job, jobs.folder)


def test_a_native_deadlock(ring):
    core, pid = ring
    snapshot = read_core(core)
    (process,) = snapshot.processes
    main, *_, mover = process.threads
    assert (process.pid, main.tid, process.name, process.python, snapshot.gaps) == (pid, pid, "ring", None, ())
    assert (main.wait, mover.wait) == (Wait("mutex", holder=mover.tid), Wait("mutex", holder=pid))
    assert "store::Table<int>::Move" in functions(main)
    assert len(process.threads) == 4


@pytest.mark.parametrize("dump", [gcore, kernel_core])
def test_python_and_native_frames(jobs, dump):
    snapshot = read_core(python_core(jobs, dump))
    main, native = snapshot.processes[0].threads
    assert [frame.function for frame in main.frames if frame.kind == "python"] == ["wait", "wait", "train", "<module>"]
    assert any("acquire" in frame.function for frame in main.frames if frame.kind == "native")
    assert "wait_natively" in functions(native)
    assert (native.wait, snapshot.gaps) == (Wait("mutex", holder=main.tid), ())
    assert "hunter2" not in str(snapshot)


def test_a_library_that_was_replaced_or_removed(jobs):
    core = python_core(jobs, gcore)
    library = jobs.library("int other(void) { return 1; }")
    assert any(gap.startswith("Changed since") and str(library) in gap for gap in read_core(core).gaps)
    library.unlink()
    snapshot = read_core(core)
    assert any(gap.startswith("Missing here") and str(library) in gap for gap in snapshot.gaps)
    assert "train" in functions(snapshot.processes[0].threads[0])


def test_a_kernel_core_that_is_cut_off_gives_what_is_left(jobs):
    core = python_core(jobs, kernel_core)
    os.truncate(core, core.stat().st_size // 2)
    snapshot = read_core(core)
    assert "is cut off at" in snapshot.gaps[0]
    assert all(thread.frames for thread in snapshot.processes[0].threads)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda start: start, "is cut off at 4096 of"),
        (lambda start: start[:30], "is cut off at 30 of"),
        (lambda start: b"", "is empty"),
        (lambda start: b"Segmentation fault", "is not a core file"),
        (lambda start: start[:4] + b"\1" + start[5:], "not from a 64-bit"),
        (gzip.compress, "compressed with gzip"),
    ],
)
def test_a_file_that_cannot_be_used(ring, tmp_path, damage, message):
    with ring[0].open("rb") as core:
        (tmp_path / "core").write_bytes(damage(core.read(4096)))
    with pytest.raises(HangdocError, match=message):
        read_core(tmp_path / "core")


def test_paths_that_are_no_cores(ring, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path, message in [(tmp_path / "fifo", "not a regular file"), (tmp_path / "none", "No such file")]:
        assert not is_core(path)
        with pytest.raises(HangdocError, match=message):
            read_core(path)
    assert is_core(ring[0])
    assert not is_core(ring[0].with_name("ring"))


def test_without_gdb(ring, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(HangdocError, match="gdb is not installed"):
        read_core(ring[0])


def test_a_tool_that_takes_too_long(ring, monkeypatch):
    monkeypatch.setattr(core_file, "DEADLINE", 0)
    with pytest.raises(HangdocError, match="gdb did not finish"):
        read_core(ring[0])


def test_damaged_tables_raise_nothing_but_messages(ring, tmp_path):
    core = Path(shutil.copy(ring[0], tmp_path / "core"))
    chance, size, refused = random.Random(0), core.stat().st_size, 500
    with core.open("r+b", buffering=0) as file:
        for _ in range(500):
            at = chance.choice([chance.randrange(256), size - chance.randrange(8, 40_000)])
            before = os.pread(file.fileno(), 8, at)
            os.pwrite(file.fileno(), chance.randbytes(8), at)
            with suppress(HangdocError):
                read_notes(core)
                refused -= 1
            os.pwrite(file.fileno(), before, at)
    assert 0 < refused < 500
