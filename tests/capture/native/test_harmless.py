"""Whatever the job does during a snapshot, and whatever becomes of hangdoc, the job runs on."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from hangdoc.capture.forked import run_forked
from hangdoc.capture.native.stack_copy import copy_stacks
from hangdoc.capture.native.stacks import native_stacks
from hangdoc.capture.tools import ToolFailed, run_tool
from hangdoc.linux import arch, procfs, ptrace
from tests.capture.looks import compiled, look, ready
from tests.support.jobs import PATIENCE, PROGRAMS, until


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("disturbed"), "disturbed.c")


def copy(pid, stop=()):
    return copy_stacks(pid, procfs.AddressSpace(pid), arch.HOST, stop)


def states(pid):
    return {tid: stat.state for tid in procfs.numbers(f"/proc/{pid}/task") if (stat := procfs.stat(pid, tid))}


def tracer(pid, tid):
    return int(procfs.fields(f"/proc/{pid}/task/{tid}/status").get("TracerPid", 0))


def untouched(pid):
    return all(state not in "tT" and not tracer(pid, tid) for tid, state in states(pid).items())


def signal_counts(job):
    job.stdin.close()
    assert job.wait(PATIENCE) == 0
    return [int(word) for word in job.output.split()[1:]]


@pytest.mark.parametrize("stopped", [False, True])
def test_every_signal_is_delivered(jobs, program, stopped):
    job = jobs.start(program, "signals", stdin=subprocess.PIPE).says("ready")
    for _ in range(100):
        assert len(copy(job.pid, states(job.pid) if stopped else ()).threads) == 2
    sent, received = signal_counts(job)
    assert sent == received > 0


@pytest.mark.parametrize("released", [True, False])
def test_an_intercepted_signal_is_delivered_even_if_the_tracer_dies(jobs, program, released):
    job = jobs.start(program, "signals", stdin=subprocess.PIPE).says("ready")
    tid = max(states(job.pid))

    def intercept():
        ptrace._request(ptrace.SEIZE, tid)
        stop = ptrace.next_stop(tid, PATIENCE)
        if released:
            ptrace.release(tid, stop)
        return stop

    assert run_forked("intercepting", intercept, PATIENCE) == signal.SIGUSR1
    sent, received = signal_counts(job)
    assert sent == received


def test_threads_start_and_exit_meanwhile(jobs, program):
    job = jobs.start(program, "churn").says("ready")
    for _ in range(100):
        found = copy(job.pid)
        assert len(found.threads) >= 2
        assert not found.refused
    assert len(native_stacks(job.pid).stacks) >= 2
    assert untouched(job.pid)
    assert job.poll() is None


def test_a_thread_that_is_stuck_in_the_kernel_has_a_stack(jobs, program):
    job = jobs.start(program, "vfork", stdin=subprocess.PIPE).says("ready")
    until(lambda: procfs.children(job.pid) and list(states(job.pid).values()) == ["S", "D"])
    found = native_stacks(job.pid)
    assert found.stacks[max(states(job.pid))].frames[0].function == "vfork"
    job.stdin.close()
    job.says("resumed")


def test_a_process_whose_first_thread_has_exited(jobs, program):
    job = jobs.start(program, "leaderless").says("ready")
    until(lambda: list(states(job.pid).values()) == ["Z", "S"])
    found = native_stacks(job.pid)
    assert found.gaps == ()
    assert "park" in [frame.function for frame in found.stacks[max(states(job.pid))].frames]


def test_a_stopped_job_stays_stopped(jobs, program):
    pid = ready(jobs.start(program, 2))
    os.kill(pid, signal.SIGSTOP)
    until(lambda: set(states(pid).values()) == {"T"})
    assert len(native_stacks(pid).stacks) == 3
    until(lambda: set(states(pid).values()) == {"T"})
    os.kill(pid, signal.SIGCONT)
    until(lambda: untouched(pid))


def test_a_process_that_has_exited(jobs):
    job = jobs.start("true")
    until(lambda: procfs.stat(job.pid).ended)
    assert "it has exited" in native_stacks(job.pid).gaps[0]


@contextmanager
def traced_by_another(jobs, tid):
    """It must end first, or the job could not be reaped."""
    source = f"""
        import signal
        from hangdoc.linux import ptrace
        ptrace._request(ptrace.SEIZE, {tid})
        print("ready", flush=True)
        signal.pause()
    """
    other = jobs.python(source)
    try:
        yield other.says("ready").pid
    finally:
        other.end()


def test_another_tracer_is_no_obstacle_unless_a_stop_is_needed(jobs):
    pid = ready(jobs.python("import signal; print('ready', flush=True); signal.pause()"))
    with traced_by_another(jobs, pid) as other:
        assert native_stacks(pid).stacks[pid].frames[0].function == "pause"
        assert f"(pid {other}) is already tracing it" in native_stacks(pid, stop=[pid]).gaps[0]
        assert look(pid).process.threads[0].frames[0].function == "<module>"
        assert tracer(pid, pid) == other


def test_5_000_threads(jobs, program):
    found = native_stacks(ready(jobs.start(program, 5000)))
    assert (len(found.stacks), found.gaps) == (5001, ())
    assert sum(stack.frames[1].function == "park" for stack in found.stacks.values()) >= 5000


@pytest.mark.parametrize("rounds", [5, pytest.param(500, marks=pytest.mark.heavy)])
def test_captures_killed_at_random_harm_nothing_and_leave_nothing(jobs, program, rounds):
    job = jobs.start(program, "signals", stdin=subprocess.PIPE).says("ready")
    source = f"""
        from hangdoc.linux import arch, procfs
        from hangdoc.capture.native import stacks
        print("ready", flush=True)
        while True:
            for _ in range(20):
                stacks.copy_stacks({job.pid}, procfs.AddressSpace({job.pid}), arch.HOST, {list(states(job.pid))})
            stacks.native_stacks({job.pid})
    """
    chance = random.Random(0)
    for _ in range(rounds):
        watcher = jobs.python(source).says("ready")
        time.sleep(chance.uniform(0, 0.4))
        family = [stat.identity for stat in procfs.tree([watcher.pid])]
        watcher.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
        until(lambda family=family: not any(map(procfs.alive, family)) and untouched(job.pid))
        watcher.wait()
    sent, received = signal_counts(job)
    assert sent == received


@pytest.mark.parametrize("rounds", [100, pytest.param(10_000, marks=pytest.mark.heavy)])
def test_interrupted_captures_change_nothing_for_a_job_whose_calls_a_stop_can_break(jobs, rounds):
    # In a namespace of its own, the System V semaphore goes with the job.
    job = jobs.start("unshare", "-ri", sys.executable, PROGRAMS / "capture/breakable.py", stdin=subprocess.PIPE)
    interrupter = jobs.start(sys.executable, PROGRAMS / "capture/interrupter.py", job.says("ready").pid, rounds)
    assert interrupter.wait(PATIENCE + rounds) == 0, interrupter.output

    job.stdin.close()
    assert job.wait(PATIENCE) == 0
    finished, surprises = json.loads(job.output.splitlines()[-1])
    assert (sorted(finished), surprises) == (
        ["epoll_wait", "futex", "pass on", "poll", "recv", "select", "semtimedop", "sigtimedwait", "sleep", "write"],
        {},
    )


def test_a_tool_dies_with_its_parent(jobs):
    watcher = jobs.python("from hangdoc.capture.tools import run_tool; run_tool(['sleep', '1000'], 1000)")
    tool = until(lambda: next((s for s in procfs.tree([watcher.pid]) if s.name == "sleep"), None))
    watcher.kill()
    until(lambda: not procfs.alive(tool.identity))


def test_a_tool_that_overruns_is_ended_with_its_children(tmp_path):
    with pytest.raises(ToolFailed, match="sh did not finish within"):
        run_tool(["sh", "-c", f"sleep 1000 & echo $! > {tmp_path}/pid; wait"], 1)
    child = int((tmp_path / "pid").read_text())
    until(lambda: not (stat := procfs.stat(child)) or stat.ended)


def test_a_tracer_lets_go_at_its_deadline_though_its_parent_is_stopped(jobs, program):
    pid = ready(jobs.start(program, 0))
    source = f"""
        import os, signal
        from hangdoc.linux import ptrace
        from hangdoc.capture.forked import run_forked
        def hold():
            os.kill(os.getppid(), signal.SIGSTOP)
            with ptrace.stopped({pid}, 1):
                print("ready", flush=True)
                signal.pause()
        run_forked("holding", hold, 1)
    """
    jobs.start(sys.executable, jobs.script(source)).says("ready")
    until(lambda: untouched(pid))
