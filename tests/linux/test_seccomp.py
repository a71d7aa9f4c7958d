"""A seccomp filter binds only the process that asks for it, so this needs no machine."""

import subprocess
import sys

import pytest

from tests.support.jobs import HANGDOC, PATIENCE, PROGRAMS
from tests.support.watching import reports


@pytest.mark.parametrize("thread", ["still", "ticks"])
def test_exit_on_an_oom_is_ended_with_all_but_native_stacks(jobs, thread):
    """The filter leaves /proc/PID/mem open, so the waits and the Python stacks are still known."""
    confined = jobs.folder / "no_ptrace"
    subprocess.run(["gcc", PROGRAMS / "machine/no_ptrace.c", "-o", confined], check=True)
    program = (sys.executable, PROGRAMS / "machine/exiting.py", thread)
    job = jobs.start(confined, HANGDOC, "run", "--stall", 1, "--", *program)
    assert job.wait(PATIENCE) == 124
    report = reports(jobs)[-1]
    assert report["verdict"] == "hung"
    frames = [frame for each in report["processes"][0]["threads"] for frame in each["frames"]]
    assert {frame["kind"] for frame in frames} == {"python"}
    assert thread in [frame["function"] for frame in frames]
    assert "a seccomp profile forbids ptrace; allow it" in " ".join(report["processes"][0]["gaps"])
