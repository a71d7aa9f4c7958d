import os
import signal
import subprocess
import sys

import pytest

from hangdoc.linux import procfs
from tests.support.jobs import HANGDOC, until
from tests.support.watching import (
    DEADLOCK,
    EXIT_AFTER_OOM,
    STARVED,
    UNTIL_TOLD,
    attach,
    hangdoc,
    is_blocked,
    reports,
    run_python,
    status,
)


def blocked(jobs, source, **options):
    job = jobs.python(source, **options).says("ready")
    until(lambda: is_blocked(job.pid))
    return job


def kinds(report):
    return {frame["kind"] for thread in report["processes"][0]["threads"] for frame in thread["frames"]}


@pytest.mark.parametrize(
    ("source", "verdict", "code"),
    [
        (DEADLOCK, "DEADLOCKED", 4),
        (STARVED, "HUNG", 4),
        ("import signal; print('ready', flush=True); signal.pause()", "STALLED", 3),
        ("import time; print('ready', flush=True); time.sleep(600)", "IDLE", 0),
        ("import itertools; print('ready', flush=True)\nfor n in itertools.count(): n ** 9", "WORKING", 0),
    ],
    ids=lambda value: value if str(value).isupper() else "",
)
def test_each_verdict_has_its_status_and_the_job_lives(jobs, source, verdict, code):
    job = jobs.python(source).says("ready")
    until(lambda: verdict == "WORKING" or is_blocked(job.pid))
    done = hangdoc(jobs, "attach", job.pid, "--stall", "1")

    assert (done.stdout.split()[0], done.returncode) == (verdict, code)
    assert job.poll() is None
    assert len(reports(jobs)) == (code != 0)


def test_kill_ends_a_hung_job_but_never_after_a_single_look(jobs):
    job = blocked(jobs, STARVED)

    assert hangdoc(jobs, "attach", job.pid, "--kill", "--stall", "0").returncode == 4
    assert job.poll() is None
    assert "Ended 1 process." in hangdoc(jobs, "attach", job.pid, "--kill", "--stall", "1").stderr
    assert status(job) == -signal.SIGTERM


def test_the_oom_is_found_through_the_jobs_descriptors(jobs):
    job = jobs.python(EXIT_AFTER_OOM).says("MemoryError")
    report = attach(jobs, job.pid, "--stall", "1")

    assert (report["verdict"], report["logs"]) == ("hung", [str(job.log)])
    assert [event["severity"] for event in report["oom"]] == ["error"]


def test_without_a_log_the_oom_is_found_in_the_jobs_memory(jobs):
    job = jobs.python(EXIT_AFTER_OOM, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
    until(lambda: b"MemoryError" in job.stderr.readline())
    report = attach(jobs, job.pid, "--stall", "1")

    assert (report["verdict"], report["logs"], len(report["oom"])) == ("hung", [], 1)
    assert any("--log" in gap for gap in report["gaps"])


def test_log_names_output_that_cannot_be_found(jobs):
    (jobs.folder / "copy.log").write_text("MemoryError\n")
    job = jobs.python(STARVED, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    job.stdout.readline()

    assert len(attach(jobs, job.pid, "--stall", "0", "--log", "copy.log")["oom"]) == 1
    assert "cannot read the log gone.log" in hangdoc(jobs, "attach", job.pid, "--log", "gone.log").stderr


def test_the_pid_of_hangdoc_run_stands_for_its_job(jobs):
    job = run_python(jobs, STARVED, "--stall", "1h").says("ready")
    report = attach(jobs, job.pid, "--stall", "1")

    assert (report["verdict"], len(report["processes"])) == ("hung", 1)


def test_a_shell_that_attaches_to_itself_is_not_hung_on_hangdoc(jobs):
    job = jobs.start("sh", "-c", f"{HANGDOC} attach $$ --kill --stall 1; echo survived")

    assert status(job) == 0
    assert job.output.endswith("survived\n")


class TestBadInput:
    def refusal(self, jobs, *words, code=1):
        done = hangdoc(jobs, "attach", *words)
        assert (done.returncode, done.stderr.count("\n"), done.stdout) == (code, 1, "")
        return done.stderr

    def test_a_process_that_is_gone(self, jobs):
        job = jobs.start("true")
        job.wait()

        assert f"there is no process {job.pid}" in self.refusal(jobs, job.pid)

    def test_a_zombie(self, jobs):
        job = jobs.start("true")
        until(lambda: procfs.stat(job.pid).state == "Z")

        assert f"zombie until its parent, {os.getpid()}" in self.refusal(jobs, job.pid)

    def test_a_threads_id(self, jobs):
        job = blocked(jobs, DEADLOCK)
        [tid] = set(procfs.numbers(f"/proc/{job.pid}/task")) - {job.pid}

        assert f"give {job.pid} instead" in self.refusal(jobs, tid)

    @pytest.mark.parametrize(
        "words", [["abc"], ["0"], ["99999999999"], ["7", "--stall", "1x"], ["7", "--format", "pdf"]]
    )
    def test_bad_usage(self, jobs, words):
        assert words[-1] in self.refusal(jobs, *words, code=2)

    def test_a_process_that_may_not_be_traced(self, jobs):
        job = blocked(jobs, "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)" + STARVED)  # PR_SET_DUMPABLE
        without_rights = ["setpriv", "--bounding-set=-sys_ptrace"] * (os.geteuid() == 0)
        attaching = jobs.start(*without_rights, HANGDOC, "attach", job.pid, "--stall", "1", "--kill")

        assert status(attaching) == 1
        assert f"hangdoc: process {job.pid} may not be traced: it is not dumpable" in attaching.output
        assert job.poll() is None


class TestPartOfACapture:
    def test_a_process_that_is_not_python_has_native_stacks(self, jobs):
        job = jobs.start("sleep", "600")
        until(lambda: is_blocked(job.pid))
        report = attach(jobs, job.pid, "--stall", "0")

        assert (report["verdict"], kinds(report)) == ("idle", {"native"})

    def test_without_gdb_native_stacks_still_come(self, jobs):
        job = blocked(jobs, DEADLOCK)
        report = attach(jobs, job.pid, env=os.environ | {"PATH": str(jobs.folder)})

        assert (report["verdict"], kinds(report)) == ("deadlocked", {"native", "python"})

    def test_a_traced_job_keeps_its_stacks_and_is_not_called_hung(self, jobs):
        job = blocked(jobs, "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)" + STARVED)
        seize = f"import ctypes; assert ctypes.CDLL(None).ptrace(0x4206, {job.pid}, 0, 0) == 0" + UNTIL_TOLD
        jobs.start(sys.executable, "-c", seize).says("ready")
        report = attach(jobs, job.pid, "--stall", "1")

        assert (report["verdict"], kinds(report)) == ("stalled", {"native", "python"})

    def test_a_stopped_job_is_idle_and_stays_stopped(self, jobs):
        job = blocked(jobs, DEADLOCK)
        job.send_signal(signal.SIGSTOP)
        until(lambda: procfs.stat(job.pid).state == "T")

        assert attach(jobs, job.pid, "--stall", "1", "--kill")["verdict"] == "idle"
        until(lambda: procfs.stat(job.pid).state == "T")

    def test_a_half_done_write_is_not_cut_short(self, jobs):
        job = jobs.python("import os, sys; sys.exit(os.write(1, bytes(1 << 20)) != 1 << 20)", stdout=subprocess.PIPE)
        until(lambda: "pipe" in procfs.text(f"/proc/{job.pid}/wchan"))
        frames = attach(jobs, job.pid, "--stall", "0")["processes"][0]["threads"][0]["frames"]

        assert {"write", "<module>", "__libc_start_main"} <= {frame["function"] for frame in frames}
        assert (len(job.stdout.read()), status(job)) == (1 << 20, 0)
