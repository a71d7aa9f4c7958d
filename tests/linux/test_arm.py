"""On 64-bit Arm, in qemu, where every return address is signed."""

import json
from contextlib import closing

import pytest

from tests.support import arm
from tests.support.jobs import PROGRAMS, ROOT
from tests.support.machine import Machine
from tests.support.watching import DEADLOCK, EXIT_AFTER_OOM

pytestmark = pytest.mark.heavy

STALL = 10
BESIDE_A_HEARTBEAT = """
import queue, threading, time
batches = queue.Queue()
def beat():
    for _ in range(9):
        time.sleep(5)
    {then}
threading.Thread(target=beat, daemon=True).start()
batches.get()
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with closing(Machine(tmp_path_factory.mktemp("machine"), arm.platform())) as machine:
        # The shared folders are read-only, and compiling takes long here.
        machine.set_up("mkdir /tmp/compiled; echo 0 > /proc/sys/kernel/yama/ptrace_scope")
        yield machine


def case(machine, script):
    return machine.case(f"export PYTHONPATH={ROOT} PYTHONPYCACHEPREFIX=/tmp/compiled\n{script}", user=0)


def run(machine, source, options=""):
    command = f"hangdoc run --stall {STALL} {options} -- python job.py"
    return case(machine, f"cat > job.py <<'END'\n{source}\nEND\n{command}")


def test_a_lock_cycle_is_proved_with_native_frames(machine):
    result = run(machine, DEADLOCK)

    assert (result.status, "DEADLOCKED" in result.output) == (124, True), result.output
    assert all(line in result.output for line in ("save() at job.py:7", "train() at job.py:12")), result.output
    main = machine.reports()[-1]["processes"][0]["threads"][0]
    assert {"train", "Py_RunMain", "__libc_start_main"} <= {frame["function"] for frame in main["frames"]}


def test_a_hang_after_an_oom_is_ended(machine):
    result = run(machine, EXIT_AFTER_OOM)

    assert (result.status, "HUNG" in result.output) == (124, True), result.output


def test_a_thread_that_cannot_reach_the_queue_is_no_waker(machine):
    result = run(machine, BESIDE_A_HEARTBEAT.format(then="while True: time.sleep(5)"), f"--kill-after {STALL}")

    assert (result.status, machine.reports()[-1]["rule"]) == (124, "no-fault"), result.output


def test_a_thread_that_can_reach_the_queue_is_one(machine):
    result = run(machine, BESIDE_A_HEARTBEAT.format(then="batches.put(1)"))

    assert result.status == 0, result.output


def test_native_locks_have_their_holders_and_both_unwinders_agree(machine):
    result = case(machine, f"python {PROGRAMS}/machine/read_native_waits.py")

    assert result.status == 0, result.output
    found = json.loads(result.output)
    assert found["held by the main thread"] == ["join", "mutex", "rwlock"]
    assert found["libdw"] == found["gdb"]
    assert all("_PyEval_EvalFrameDefault" in functions for functions in found["libdw"])
    assert found["signed words"] > 0


def test_frames_without_a_stop_are_those_with_one(machine):
    hangs = ("nested_pool_map", "stderr_never_read", "loop_blocks_on_itself", "task_done_skipped")
    programs = [PROGRAMS / "capture/python_locks.py", *(PROGRAMS / f"trials/hang_{name}.py" for name in hangs)]
    result = case(machine, f"python {ROOT}/benchmarks/frames.py --settle 5 {' '.join(map(str, programs))}")

    assert result.status == 0, result.output


def test_the_caller_of_a_leaf_function_may_be_missed_but_is_not_invented(machine):
    result = case(machine, f"python {ROOT}/benchmarks/frames.py --settle 5 {PROGRAMS}/trials/hang_flock_taken_twice.py")

    assert all(words in result.output for words in ("Of 1 threads", " 0 with an invented one")), result.output


def test_a_running_thread_is_sampled(machine):
    source = """
import subprocess, sys
from hangdoc.capture.native.stacks import native_stacks
from hangdoc.capture.probes import spin
spin.TIME_ALLOWED = 120  # The processor is emulated.
job = subprocess.Popen([sys.executable, "-uc", "print()\\nwhile True: pass"], stdout=subprocess.PIPE)
job.stdout.readline()
found = native_stacks(job.pid)
print(found.frozen, spin.spin_of(job.pid, job.pid, False), [each.function for each in found.stacks[job.pid].frames])
job.kill()
"""
    result = case(machine, f"python - <<'END'\n{source}\nEND")

    assert result.output.startswith("0.0 yes "), result.output
    assert "Py_RunMain" in result.output
