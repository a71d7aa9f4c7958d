"""Whatever goes wrong around it, hangdoc does not harm the job, and still does its work where it can."""

import os
import random
import resource
import shlex
import signal
import subprocess
import sys
import time

import pytest

from hangdoc.capture import clock
from hangdoc.linux import procfs
from hangdoc.linux.signals import send
from tests.support.jobs import HANGDOC, PATIENCE, until
from tests.support.watching import (
    DEADLOCK,
    STARVED,
    UNTIL_TOLD,
    attach,
    is_blocked,
    named,
    reports,
    run,
    run_python,
    status,
)

CHATTY_AND_STALLED = """
import os, queue, threading
for _ in range(60):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
count = 0
while not os.path.exists("done"):
    try:
        queue.Queue().get(timeout=0.01)
    except queue.Empty:
        count += 1
        os.write(1, b"%d\\n" % count)
os.write(1, b"end %d\\n" % count)
"""
TOOLS = {"a fork": "hangdoc-watcher", "the watcher": "hangdoc-watcher", "py-spy": "py-spy"}
"""For each victim, the process that must be at work. The watcher's forks read the job's stacks, and have its name."""
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP)


def catch(watcher, name, delay):
    """Stop one of the watcher's tools `delay` seconds after it was seen, and return it if it was still at work."""
    tool = next((stat for stat in procfs.tree([watcher.pid])[1:] if stat.name == name), None)
    if not tool:
        return None
    time.sleep(delay)
    send(tool.identity, signal.SIGSTOP)
    until(lambda: not (now := procfs.stat(tool.pid)) or now.ended or now.state == "T", "the tool to stop")
    return tool if procfs.alive(tool.identity) else None


def interrupt_a_capture(jobs, victim, number, delay=0):
    """Check that the job is unharmed, and return whether a tool was caught at work before the report was out."""
    job = run_python(jobs, CHATTY_AND_STALLED, "--stall", "0.4", stdout=subprocess.PIPE)
    first, watcher = job.stdout.readline(), named(job, "hangdoc-watcher")
    deadline = time.monotonic() + PATIENCE
    while not (tool := catch(watcher, TOOLS[victim], delay)) and "Report:" not in job.output:
        assert time.monotonic() < deadline, job.output
    if tool:
        assert send((watcher if victim == "the watcher" else tool).identity, number)
        if victim == "the watcher" or number != signal.SIGSTOP:
            send(tool.identity, signal.SIGCONT)
    pid = next(stat.pid for stat in procfs.tree([job.pid]) if "job.py" in "".join(procfs.command(stat.pid)[:2]))
    until(
        lambda: all((s := procfs.stat(pid, tid)) and s.state not in "tT" for tid in procfs.numbers(f"/proc/{pid}/task"))
    )
    (jobs.folder / "done").touch()
    *lines, last = (first + job.stdout.read()).splitlines()

    assert status(job) == 0
    assert (lines, last) == ([b"%d" % n for n in range(1, len(lines) + 1)], b"end %d" % len(lines))
    until(lambda: not any(procfs.alive(each.identity) for each in (watcher, tool) if each), "the tools to end")
    (jobs.folder / "done").unlink()
    return bool(tool)


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("victim", TOOLS)
def test_a_signal_to_a_tool_during_a_capture(jobs, victim, number):
    until(lambda: interrupt_a_capture(jobs, victim, number), "a tool to be caught at work")


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(10))
def test_fifty_captures_interrupted_at_random(jobs, seed):
    choose, interrupted = random.Random(seed), 0
    while interrupted < 50:
        victim, delay = choose.choice(list(TOOLS)), choose.random() ** 3 / 30
        interrupted += interrupt_a_capture(jobs, victim, choose.choice(SIGNALS), delay)


def test_the_loss_of_the_watcher_is_told(jobs):
    job = run_python(jobs, UNTIL_TOLD).says("ready")
    os.kill(named(job, "hangdoc-watcher").pid, signal.SIGKILL)
    job.says("the job runs on, unwatched")
    (jobs.folder / "done").touch()

    assert status(job) == 0


@pytest.mark.parametrize("with_watcher", [False, True], ids=["Ctrl-Z", "a scheduler"])
def test_time_spent_suspended_is_no_stall(jobs, with_watcher):
    source = CHATTY_AND_STALLED.replace("threading.Thread(", "(lambda **_: threading.Thread())(")
    job = run_python(jobs, source, "--stall", "15", "--kill-after", "15", "--progress", "^end").says("\n2\n")
    named(job, "hangdoc-watcher")
    everyone = [stat for stat in procfs.tree([job.pid]) if with_watcher or stat.name != "hangdoc-watcher"]
    for number, pause in ((signal.SIGSTOP, 18), (signal.SIGCONT, 2)):
        for stat in everyone:
            send(stat.identity, number)
        time.sleep(pause)  # Here the passing of time is what is tested.
    (jobs.folder / "done").touch()

    assert (status(job), reports(jobs)) == (0, [])


def test_a_jump_of_the_clock_is_no_stall(monkeypatch):
    readings = iter([100.0, 101.0, 90_000.0])
    monkeypatch.setattr(clock.time, "monotonic", lambda: next(readings))
    watch = clock.Clock()

    assert (watch.advance(), watch.advance()) == (1, 1 + clock.LONGEST_STEP)


def test_a_job_that_execs_is_followed(jobs):
    jobs.script(DEADLOCK, "second.py")
    source = "import os, sys, time; time.sleep(2); os.execv(sys.executable, [sys.executable, 'second.py'])"

    assert status(run_python(jobs, source)) == 124
    assert reports(jobs)[0]["processes"][0]["command"][-1] == "second.py"


def test_a_job_that_daemonises_runs_on(jobs):
    source = "import os\nif os.fork():\n    os._exit(0)\nos.setsid()" + UNTIL_TOLD + "print('finished')"
    job = run_python(jobs, source, stdout=subprocess.PIPE)

    assert status(job) == 0
    (jobs.folder / "done").touch()
    assert job.stdout.read() == b"ready\nfinished\n"


def test_a_thread_that_is_stuck_in_the_kernel_holds_nothing_up(jobs):
    library = jobs.library("#include <unistd.h>\nvoid spawn(void) { if (!vfork()) pause(); }")
    job = run_python(jobs, f"import ctypes; ctypes.CDLL('{library}').spawn()", "--stall", "1", "--kill-after", "1")

    assert status(job) == 124
    assert "vfork" in reports(jobs)[-1]["processes"][0]["threads"][0]["frames"][0]["function"]


@pytest.mark.parametrize(("options", "reason"), [("size=4k", "No space left"), ("ro", "Read-only file system")])
def test_a_full_or_read_only_disk(jobs, options, reason):
    command = shlex.join([HANGDOC, "run", "--out", "disk", "--", sys.executable, str(jobs.script(DEADLOCK))])
    script = f"mkdir disk; mount -t tmpfs -o {options} none disk; TMPDIR=disk {command}; echo status $?; ls -A disk"
    job = jobs.start("unshare", "-rm", "sh", "-c", script)

    assert status(job) == 0
    assert job.output.endswith("status 124\n")
    assert "DEADLOCKED" in job.output
    assert f"cannot write to disk: {reason}" in job.output


def test_a_reader_that_has_closed_or_never_reads_does_not_keep_a_hung_job_alive(jobs):
    source = "import fcntl, os; os.write(2, bytes(fcntl.fcntl(2, 1032)))\n" + DEADLOCK  # F_GETPIPE_SZ
    slow = run_python(jobs, source, stderr=subprocess.PIPE).says("ready")
    closed = run_python(jobs, DEADLOCK, stderr=subprocess.PIPE)
    closed.stderr.close()

    assert (status(slow), status(closed), len(reports(jobs))) == (124, 124, 2)


def test_a_slow_reader_loses_nothing_and_its_job_is_not_called_hung(jobs):
    job = run(jobs, "--stall", "1", "--", "head", "-c", "3000000", "/dev/zero", stdout=subprocess.PIPE).says("Report:")

    assert (len(job.stdout.read()), status(job)) == (3_000_000, 0)
    assert [report["verdict"] for report in reports(jobs)] == ["stalled"]


@pytest.mark.parametrize("most", [8, 14, 20, 32, 64])
def test_few_descriptors_never_cost_the_job(jobs, most):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))}
    job = run(jobs, "--stall", "0.5", "--", "sh", "-c", "sleep 2; echo fine", stdout=subprocess.PIPE, **limit)
    outcome = (job.stdout.read(), status(job))

    assert outcome == (b"fine\n", 0) or (outcome == (b"", 125) and "Too many open files" in job.output and most < 32)
    assert "Traceback" not in job.output


def test_no_home_a_c_locale_and_spaces_in_paths(jobs):
    folder = jobs.folder / "my long runs"
    folder.mkdir()
    (folder / "the job.py").write_text(DEADLOCK)
    bare = {"PATH": os.environ["PATH"], "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    job = run(jobs, "--out", "the reports", "--", sys.executable, "the job.py", cwd=folder, env=bare)

    assert status(job) == 124, job.output
    assert reports(jobs)[0]["verdict"] == "deadlocked"
    assert "the job.py:12 in train" in job.output


def test_frames_that_py_spy_cannot_name_are_read_all_the_same(jobs):
    script = jobs.script(STARVED, os.fsdecode(b"\xff.py"))
    report = attach(jobs, jobs.start(sys.executable, script).says("ready").pid, "--stall", "1")

    assert report["verdict"] == "hung"
    assert "train" in [frame["function"] for frame in report["processes"][0]["threads"][0]["frames"]]


def test_a_pid_that_now_belongs_to_another_process_is_not_signalled(jobs):
    spared, meant = jobs.python(UNTIL_TOLD), jobs.python(UNTIL_TOLD)
    earlier = procfs.Identity(spared.pid, spared.identity.started - 1)
    sent = send(earlier, signal.SIGKILL), send(meant.identity, signal.SIGKILL)
    (jobs.folder / "done").touch()

    assert (sent, status(spared), status(meant)) == ((False, True), 0, -signal.SIGKILL)


class TestSize:
    @pytest.mark.parametrize("count", [4000, 5000])
    def test_thousands_of_threads(self, jobs, count):
        source = "import threading\nthreading.stack_size(1 << 17)\nnever = threading.Event()\n"
        source += f"for _ in range({count - 1}): threading.Thread(target=never.wait).start()" + STARVED
        job = jobs.python(source).says("ready")
        until(lambda: is_blocked(job.pid))
        report = attach(jobs, job.pid, "--stall", "1")

        assert (report["verdict"], len(report["processes"][0]["threads"])) == ("hung", count)
        assert report["processes"][0]["gaps"] == []

    @pytest.mark.heavy
    def test_200_processes(self, jobs):
        source = "import os, threading\nfor _ in range(199):\n    os.fork() or threading.Event().wait()\nos.wait()"
        job = run_python(jobs, source, "--stall", "2")

        assert job.wait(600) == 124
        assert len(reports(jobs)[-1]["processes"]) == 200
        assert "Ended 200 processes." in job.output

    @pytest.mark.parametrize(("depth", "verdict"), [(10_000, "hung"), (25_000, "stalled")])
    def test_a_deep_stack_is_read_or_said_to_be_missing(self, jobs, depth, verdict):
        source = "import resource, sys, threading\nsys.setrecursionlimit(30_000)\n"
        # Before 3.11, each Python call takes some of the C stack.
        source += "resource.setrlimit(resource.RLIMIT_STACK, (64 << 20, 64 << 20))\n"
        source += (
            "def down(n):\n    return down(n - 1) if n else (print('ready', flush=True), threading.Event().wait())\n"
        )
        job = jobs.python(source + f"down({depth})").says("ready")
        report = attach(jobs, job.pid, "--stall", "1")

        assert report["verdict"] == verdict
        assert ("frames deep" in str(report["processes"][0]["gaps"])) == (verdict == "stalled")

    def test_a_line_of_1_gb(self, jobs):
        source = "import os\nfor _ in range(1000): os.write(1, b'x' * 1_000_000)\n" + DEADLOCK.replace("ready", "")
        job = run_python(jobs, source, stdout=subprocess.PIPE)
        size = sum(iter(lambda: len(job.stdout.read(1 << 20)), 0))

        assert (size, status(job)) == (1_000_000_001, 124)
        [report] = reports(jobs)
        assert max(map(len, report["log_tail"])) <= 500
        assert any("of standard output was not read" in gap for gap in report["gaps"])
