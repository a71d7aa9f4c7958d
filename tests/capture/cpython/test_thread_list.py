"""Python stacks that hangdoc reads by itself."""

import os

import pytest

from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.pyspy import python_stacks
from hangdoc.capture.cpython.thread_list import ThreadList
from hangdoc.linux.memory import Memory
from tests.capture.looks import look, ready, running
from tests.support.jobs import PROGRAMS
from tests.support.pythons import VERSIONS, python
from tests.support.watching import reports, run_python, status

CROWD = """
import threading, time
threading.stack_size(1 << 18)
first, second, both = threading.RLock(), threading.RLock(), threading.Barrier(2)
for _ in range(4200):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
def take(one, other):
    with one:
        both.wait()
        with other:
            pass
threading.Thread(target=take, args=(first, second)).start()
"""


def described(stacks):
    """Whether the outermost frame is marked makes no difference, since no frame follows it."""
    return {
        stack.thread_id: (stack.frames[:-1], [(each.name, each.filename, each.line) for each in stack.frames[-1:]])
        for stack in stacks
    }


@pytest.mark.parametrize("version", VERSIONS)
def test_the_stacks_equal_py_spys(jobs, version):
    pid = ready(jobs.start(python(version), PROGRAMS / "capture/python_locks.py"))
    seen = look(pid)
    with Memory(pid) as memory:
        pointers = [task.syscall.sp for task in seen.tasks.values()]
        ours = ThreadList(Objects(memory, seen.runtime.layout), seen.runtime.state, pointers).stacks()
    theirs = python_stacks(pid, moving=False)

    assert len(ours) > 10
    assert described(ours) == described(theirs)
    assert {stack.thread_name for stack in ours} - {None} >= {stack.thread_name for stack in theirs} - {
        None,
        "MainThread",
    }


@pytest.mark.parametrize("version", VERSIONS)
def test_frames_that_py_spy_drops_are_read_in_any_thread(jobs, version):
    jobs.script(
        "import signal\ndef load():\n    print('ready', flush=True)\n    signal.pause()", os.fsdecode(b"\xe9.py")
    )
    source = """
        import os, runpy, threading
        load = runpy.run_path(os.fsdecode(b"\\xe9.py"))["load"]
        threading.Thread(target=load).start()
    """
    process = look(ready(jobs.python(source, python(version)))).process

    assert (running(process, "load").frames[0].line, process.blind, process.gaps) == (4, False, ())


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_every_interpreter_is_read_and_the_process_counts_as_not_read_in_full(jobs, version):
    source = """
        import _testcapi, signal, threading
        INNER = "import signal\\ndef inner():\\n    print('ready', flush=True)\\n    signal.pause()\\ninner()"
        def outer():
            _testcapi.run_in_subinterp(INNER)
        def main():
            threading.Thread(target=outer).start()
            signal.pause()
        main()
    """
    process = look(ready(jobs.python(source, python(version)))).process

    assert [frame.function for frame in running(process, "inner").frames[:3]] == ["inner", "<module>", "outer"]
    assert running(process, "main").tid == process.pid
    assert (process.blind, "It has 2 interpreters" in process.gaps[0]) == (True, True)


def test_a_deadlock_among_more_threads_than_py_spy_reads(jobs):
    job = run_python(jobs, CROWD + "take(second, first)")

    assert status(job) == 124, job.output
    assert reports(jobs)[-1]["findings"][0]["culprits"][0]["function"] == "take"


def test_as_many_threads_that_take_the_locks_in_order_are_spared(jobs):
    job = run_python(jobs, CROWD + "both.wait()\nwith first, second: time.sleep(5)", "--stall", "1")

    assert status(job) == 0, job.output
