"""Whatever overruns its deadline is ended with all that it started, and with nothing else."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time

import pytest

from hangdoc.capture.forked import run_forked
from hangdoc.capture.gpu.nvml import Gpus
from hangdoc.capture.own_processes import MarkedProcess, end_with_descendants
from hangdoc.capture.tools import ToolFailed, run_tool
from hangdoc.linux import procfs
from hangdoc.linux.signals import send
from tests.support.jobs import PATIENCE, ROOT, until
from tests.support.pythons import VERSIONS, python

# In each script, $SLEEPER is a descendant that adds its PID to a file and sleeps.
SCRIPTS = {
    "a child": "$SLEEPER & wait",
    "a child in another session": "setsid env -i $SLEEPER >&- 2>&- & wait",
    "a child that holds the pipe of a tool that has exited": "setsid env -i $SLEEPER &",
    "a daemon": "(setsid $SLEEPER >&- 2>&- &); exec sleep 1000",
}


class Sleepers:
    def __init__(self, folder):
        self._pids, program = folder / "pids", folder / "sleeper"
        self._pids.touch()
        program.write_text(f'#!/bin/sh\necho $$ $(cut -d" " -f22 /proc/$$/stat) >> {self._pids}\nexec sleep 1000\n')
        program.chmod(0o755)
        self._program = str(program)

    def command(self, script):
        return ["sh", "-c", script.replace("$SLEEPER", self._program)]

    def started(self):
        lines = [line.split() for line in self._pids.read_text().splitlines()]
        return [procfs.Identity(*map(int, words)) for words in lines if len(words) == 2]

    def overrun(self, run):
        """Call `run` with ever longer deadlines, until one was long enough for a sleeper to start."""
        deadline = 0.25
        while not self.started():
            assert deadline < PATIENCE
            with pytest.raises(ToolFailed, match=r"did not finish|ran out of time"):
                run(deadline)
            deadline *= 2

    def all_end(self):
        until(lambda: not any(map(procfs.alive, self.started())), "the descendants to end")


@pytest.fixture
def sleepers(tmp_path):
    made = Sleepers(tmp_path)
    yield made
    for process in made.started():
        send(process, signal.SIGKILL)


@pytest.mark.parametrize("brief", [False, True])
@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_tool_is_ended_with_its_descendants(sleepers, script, brief):
    sleepers.overrun(lambda deadline: run_tool(sleepers.command(script), deadline, brief=brief))
    sleepers.all_end()


@pytest.mark.parametrize("script", ["$SLEEPER & wait", "env -i $SLEEPER &", SCRIPTS["a daemon"]])
def test_a_forked_call_is_ended_with_its_descendants(sleepers, script):
    def work():
        subprocess.Popen(sleepers.command(script))
        signal.pause()

    sleepers.overrun(lambda deadline: run_forked("working", work, deadline))
    sleepers.all_end()


def test_the_reader_of_nvml_is_ended_with_its_descendants(sleepers, tmp_path, monkeypatch):
    command = sleepers.command(SCRIPTS["a daemon"])
    (tmp_path / "pynvml.py").write_text(f"import subprocess\nsubprocess.run({command!r})")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    gpus = Gpus(0.01)
    assert gpus.sample() is None
    until(sleepers.started)
    gpus.close()
    sleepers.all_end()


@pytest.mark.parametrize("script", ["(env -i $SLEEPER &)", "while :; do setsid $SLEEPER & done"])
def test_a_plain_popen_is_ended_with_its_descendants(sleepers, script):
    process = subprocess.Popen(sleepers.command(script), start_new_session=True)
    try:
        until(sleepers.started)
    finally:
        end_with_descendants(process, PATIENCE)
    assert process.returncode is not None
    sleepers.all_end()


def test_other_children_of_the_caller_are_spared(sleepers):
    tool = MarkedProcess(sleepers.command("$SLEEPER & wait"), os.environ, stdout=subprocess.PIPE)
    # Like a fork made by another thread as the tool starts, this has both ends of the tool's pipe.
    with open(f"/proc/self/fd/{tool.stdout.fileno()}", "wb") as writer:
        other = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=(tool.stdout.fileno(), writer.fileno()))
    with other:
        until(sleepers.started)
        end_with_descendants(tool)
        sleepers.all_end()
    assert other.returncode == 0


def test_a_pid_that_has_passed_to_another_process_is_not_signalled():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        marked, plain = MarkedProcess(["true"], os.environ), subprocess.Popen(["true"])
        for process in (marked, plain):
            process.wait()
            process.pid = other.pid
        marked.identity = procfs.Identity(other.pid, procfs.stat(other.pid).started - 1)
        end_with_descendants(marked)
        end_with_descendants(plain)
    assert other.returncode == 0


@pytest.mark.parametrize("action", ["always", "error"])
@pytest.mark.parametrize("version", VERSIONS[-3:])
def test_a_fork_among_threads_does_not_warn_and_changes_no_filter(jobs, version, action):
    source = """
        import os, threading, warnings
        from hangdoc.capture.forked import run_forked
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        filters = list(warnings.filters)
        print(run_forked("comparing", lambda: warnings.filters == filters, 100), warnings.filters == filters)
    """
    job = jobs.start(python(version), "-W", action, jobs.script(source), env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert (job.wait(PATIENCE), job.output) == (0, "True True\n")


def test_a_forked_call_can_import_what_another_thread_is_importing(tmp_path, monkeypatch):
    gate = type(sys)("gate")
    gate.pid, gate.entered, gate.release = os.getpid(), threading.Event(), threading.Event()
    monkeypatch.setitem(sys.modules, "gate", gate)
    monkeypatch.syspath_prepend(tmp_path)
    source = "import gate, os\nif os.getpid() == gate.pid:\n    gate.entered.set()\n    gate.release.wait()\nANSWER = 7"
    (tmp_path / "slow_to_import.py").write_text(source)
    importer = threading.Thread(target=__import__, args=("slow_to_import",))
    importer.start()
    try:
        assert gate.entered.wait(PATIENCE)
        assert run_forked("importing", lambda: __import__("slow_to_import").ANSWER, PATIENCE) == 7
    finally:
        gate.release.set()
        importer.join()


def test_a_forked_call_can_log_while_another_thread_is_stuck_in_the_logs_stream(monkeypatch):
    reader, writer = os.pipe()
    logger = logging.getLogger("library")
    monkeypatch.setattr(logger, "propagate", False)
    with open(reader, "rb") as pipe, open(writer, "w") as stream:
        monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(stream)])
        talker = threading.Thread(target=logger.error, args=("." * (1 << 20),))
        talker.start()
        pipe.read(1)
        try:
            assert run_forked("logging", lambda: logger.error("from the child") or 7, PATIENCE) == 7
        finally:
            pipe.readline()
            talker.join()


def test_each_call_is_logged_with_its_duration_and_outcome(caplog):
    caplog.set_level(logging.DEBUG, "hangdoc")
    run_tool(["/bin/echo", "two words"], PATIENCE)
    run_forked("reading the clock", time.time, PATIENCE)
    with pytest.raises(ToolFailed):
        run_tool(["sh", "-c", "echo no >&2; exit 1"], PATIENCE)
    with pytest.raises(ToolFailed):
        run_forked("looking up", lambda: {}[1], PATIENCE)
    lines = [(record.name, re.sub(r"\d+\.\d{3} s", "T", record.getMessage())) for record in caplog.records]
    assert lines == [
        ("hangdoc.capture.tools", "echo 'two words' took T"),
        ("hangdoc.capture.forked", "reading the clock took T"),
        ("hangdoc.capture.tools", "sh -c 'echo no >&2; exit 1' failed after T: sh failed: no"),
        ("hangdoc.capture.forked", "looking up failed after T: KeyError: 1"),
    ]
