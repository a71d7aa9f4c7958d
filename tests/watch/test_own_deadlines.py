"""A job's own deadline on a hung part is awaited. If it is too far off, that part is ended alone."""

import subprocess
import sys

import pytest

from hangdoc.capture.alarms import alarm_of
from hangdoc.linux import procfs
from tests.capture.looks import look
from tests.support.jobs import until
from tests.support.watching import STARVED, reports, run, run_python, status

WENT_ON = "\nprint('went on after', child.wait(), flush=True)\n"
START = "import subprocess, sys, threading\nchild = subprocess.Popen"
CHILD = START + "([sys.executable, 'probe.py'], stdout=subprocess.PIPE)\n"
PARENTS = {
    "timeout": START + "(['timeout', '--foreground', '-s', 'KILL', '{}', sys.executable, 'probe.py'])",
    "timer": CHILD + "timer = threading.Timer({}, child.kill)\ntimer.start()\nchild.stdout.read()\ntimer.cancel()",
    "perl": START + "(['perl', '-e', 'alarm {}; exec @ARGV', sys.executable, 'probe.py'])",
    "alarm": START + "([sys.executable, '-c', 'import signal; signal.alarm({}); import probe'])",
}


@pytest.mark.parametrize("parent", PARENTS)
def test_a_near_deadline_is_left_to_the_job(jobs, parent):
    jobs.script(STARVED, "probe.py")
    job = run_python(jobs, PARENTS[parent].format(12) + WENT_ON, "--stall", "2")

    assert status(job) == 0
    assert job.output.split()[-1] == {"timeout": "137", "timer": "-9", "alarm": "-14", "perl": "-14"}[parent]
    assert {report["verdict"] for report in reports(jobs)} <= {"stalled"}


@pytest.mark.parametrize("parent", PARENTS)
def test_a_far_deadline_is_not_awaited_and_the_parent_goes_on(jobs, parent):
    jobs.script(STARVED, "probe.py")
    job = run_python(jobs, PARENTS[parent].format(3600) + WENT_ON, "--stall", "1")
    status(job)
    report = reports(jobs)[-1]

    assert "went on after" in job.output
    assert (report["verdict"], report["partial"], report["findings"][0]["family"]) == ("hung", True, "queue-stall")


def test_a_deadline_of_unknown_length_is_awaited_for_ten_stalls(jobs):
    jobs.script(STARVED, "probe.py")
    job = run_python(jobs, CHILD + "child.communicate(timeout=3600)" + WENT_ON, "--stall", "1")
    status(job)
    [last] = reports(jobs)

    assert "went on after" in job.output
    assert job.output.index("STALLED") < job.output.index("HUNG")
    assert (last["verdict"], last["partial"]) == ("hung", True)
    assert last["stalled_for"] >= 10


def test_a_far_deadline_on_the_whole_job_ends_the_whole_job(jobs):
    job = run(jobs, "--stall", "1", "--", "timeout", "12h", sys.executable, jobs.script(STARVED))

    assert status(job) == 124
    assert [(report["verdict"], report["partial"]) for report in reports(jobs)] == [("hung", False)]


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        (["timeout", "10m", "cat"], 600),
        (["timeout", "-s", "KILL", "1.5h", "head", "-n", "500"], 5400),
        (["timeout", "--kill-after=0.001", "2d", "cat"], 172_800),
        (["sleep", "900"], 900),
        (["sh", "-c", "trap true ALRM; cat; :"], None),
    ],
)
def test_a_programs_deadline_is_read_from_its_command_line(jobs, words, seconds):
    job = jobs.start(*words, stdin=subprocess.PIPE)
    until(lambda: look(job.pid).process.threads[0].wait.kind in ("sleep", "signal", "child"))
    two_seconds_earlier = procfs.stat(job.pid).started - 200
    alarm = alarm_of(look(job.pid).process, two_seconds_earlier)

    assert (alarm and alarm.due_in) == (seconds and pytest.approx(seconds - 60, abs=59))
