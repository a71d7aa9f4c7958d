"""hangdoc says why: `-v`, `-vv`, and the line of a stalled report that names what spared the job."""

import os
import re
import sys

import pytest

from tests.support.jobs import HANGDOC, until
from tests.support.watching import DEADLOCK, POLLS, STARVED, UNTIL_TOLD, hangdoc, reports, run_python, status

WORKER = """
import os, threading
def work():
    while not os.path.exists("done"):
        sum(range(100_000))
worker = threading.Thread(target=work, name="worker " + os.environ.get("API_TOKEN", ""))
worker.start()
worker.join()
"""


def test_each_look_is_logged_with_what_moved_the_verdict_the_action_and_the_next_look(jobs):
    job = run_python(jobs, WORKER, "--stall", "1", "-v", env=os.environ | {"API_TOKEN": "planted-value"})
    job.says(") computed")
    (jobs.folder / "done").touch()

    assert status(job) == 0
    line = (
        r"^hangdoc -v: pid \d+ at [\d.]+ s: .*worker \[redacted] \(\d+\) computed; verdict: working; rule: moves;"
        r" action: wait; next"
    )
    assert re.search(line + r" look in [\d.]+ s$", job.output, re.MULTILINE)
    assert "py-spy" not in job.output


def test_twice_adds_the_tools_and_their_times(jobs):
    job = run_python(jobs, DEADLOCK, "-vv")

    assert status(job) == 124
    assert re.findall(r"action: (look again|report|end job)", job.output) == ["look again", "report", "end job"]
    assert all(
        re.search(rf"^hangdoc -v: .*{tool}.* [\d.]+ s", job.output, re.MULTILINE) for tool in ("py-spy", "unwinding")
    )


def test_the_log_is_not_taken_for_the_jobs_output(jobs):
    job = run_python(jobs, POLLS, "--stall", "1", "--kill-after", "2", "--progress", "verdict", "-v")

    assert status(job) == 124
    assert not any("hangdoc -v" in line for line in reports(jobs)[-1]["log_tail"])


@pytest.mark.parametrize(("command", "words"), [("attach", ["--stall", "1"]), ("watch", [])])
def test_the_other_commands_log_too(jobs, command, words):
    job = jobs.python(DEADLOCK).says("ready")

    assert "verdict: deadlocked" in hangdoc(jobs, command, job.pid, "-v", *words).stderr


def test_without_the_option_a_healthy_job_hears_nothing(jobs):
    job = run_python(jobs, "import time; time.sleep(3)", "--stall", "1")

    assert (status(job), job.output) == (0, "")


def test_a_stalled_report_names_who_spared_the_job_and_the_option_in_every_format(jobs):
    source = f"import subprocess, sys\nsubprocess.run([sys.executable, {str(jobs.script(POLLS, 'child.py'))!r}])"
    job = run_python(jobs, source, "--stall", "1").says("Report:")
    [report] = until(lambda: reports(jobs))
    [folder] = (jobs.folder / "hangdoc-reports").iterdir()
    named = f"MainThread of process {report['processes'][1]['pid']} has a timeout."

    assert (report["spared_by"], report["action"]) == (named, "--kill-after DURATION would end it")
    for text in (job.output, (folder / "report.md").read_text(), (folder / "report.html").read_text()):
        assert f"{named} --kill-after DURATION would end it." in " ".join(text.replace("`", "").split())


def test_a_job_that_is_busy_without_the_users_progress_names_the_thread_that_moves(jobs):
    job = jobs.start(sys.executable, jobs.script(WORKER))
    text = hangdoc(jobs, "attach", job.pid, "--stall", "2", "--progress-file", "step").stdout

    assert re.search(
        r"Done It is left running.* still moves\. --kill and --kill-after DURATION would end it\.$",
        " ".join(text.split()),
    )


def test_the_daemon_leaves_out_looks_at_a_job_that_naps_and_still_sees_it_hang(jobs):
    job = jobs.python(UNTIL_TOLD + STARVED).says("ready")
    daemon = jobs.start(HANGDOC, "watch", job.pid, "--stall", "1", "--kill", "-v").says("keeps sleeping and waking")
    (jobs.folder / "done").touch()

    assert (status(daemon), [report["verdict"] for report in reports(jobs)]) == (0, ["hung"])
