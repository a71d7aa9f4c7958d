"""A seccomp filter binds only the process that asks for it, so this needs no machine."""

import sys

import pytest

from tests.support.jobs import HANGDOC, PATIENCE, PROGRAMS
from tests.support.watching import DEADLOCK, refusing, reports, status

READS_A_SOCKET = """
import socket, struct
near, far = socket.socketpair()
near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", {timeout}, 0))
try:
    near.recv(1)
except BlockingIOError:
    pass
"""


def as_in_docker(jobs, source, *options):
    """These are the calls of hangdoc's that Docker's default profile refuses."""
    command = (HANGDOC, "run", "--stall", 1, *options, "--", sys.executable, jobs.script(source))
    return jobs.start(refusing(jobs, "pidfd_getfd", "setns", "perf_event_open"), *command)


def test_in_docker_a_deadlock_is_ended_with_native_stacks(jobs):
    assert status(as_in_docker(jobs, DEADLOCK)) == 124
    frames = reports(jobs)[-1]["processes"][0]["threads"][0]["frames"]
    assert {frame["kind"] for frame in frames} == {"python", "native"}


def test_in_docker_a_socket_with_a_hidden_timeout_is_spared(jobs):
    assert status(as_in_docker(jobs, READS_A_SOCKET.format(timeout=6))) == 0


def test_in_docker_a_socket_with_no_timeout_is_stalled_and_the_report_says_why(jobs):
    assert status(as_in_docker(jobs, READS_A_SOCKET.format(timeout=0), "--kill-after", 3)) == 124
    report = reports(jobs)[-1]
    assert (report["verdict"], "--cap-add SYS_PTRACE" in " ".join(report["processes"][0]["gaps"])) == ("stalled", True)


@pytest.mark.parametrize("thread", ["still", "ticks"])
def test_exit_on_an_oom_is_ended_with_its_stacks_though_ptrace_is_refused(jobs, thread):
    """The filter leaves /proc/PID/mem open, so the waits and the stacks are still known."""
    confined = refusing(jobs, "ptrace", "process_vm_readv")
    program = (sys.executable, PROGRAMS / "machine/exiting.py", thread)
    job = jobs.start(confined, HANGDOC, "run", "--stall", 1, "--", *program)
    assert job.wait(PATIENCE) == 124
    report = reports(jobs)[-1]
    assert report["verdict"] == "hung"
    frames = [frame for each in report["processes"][0]["threads"] for frame in each["frames"]]
    assert {frame["kind"] for frame in frames} == {"python", "native"}
    assert thread in [frame["function"] for frame in frames]
