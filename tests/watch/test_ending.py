"""When `hangdoc run` ends a job, what it leaves, and when it holds back."""

import os
import re
import signal
import stat
import subprocess
import sys

import pytest

from hangdoc.linux import procfs
from tests.support.jobs import ROOT, until
from tests.support.watching import (
    DEADLOCK,
    EXIT_AFTER_OOM,
    POLLS,
    STARVED,
    UNTIL_TOLD,
    attach,
    environment_with,
    outcomes,
    reports,
    run,
    run_python,
    status,
)

BUSY = "import os\nprint('step 1', flush=True)\nwhile not os.path.exists('done'): sum(range(100_000))"


def test_a_deadlock_is_ended_at_once_and_reads_as_sentences(jobs):
    job = run_python(jobs, DEADLOCK, "--stall", "1h")

    assert status(job) == 124
    [report] = reports(jobs)
    assert re.sub(r" \(\d+\)", "", report["ring"][0]) == (
        "MainThread, in train() at job.py:12, waits for `second`, held by Thread-1 (save), taken at job.py:5 in save."
    )
    assert "DEADLOCKED" in job.output
    assert "\x1b" not in job.output


def test_reports_are_for_their_owner_alone(jobs):
    assert status(run_python(jobs, DEADLOCK)) == 124

    [folder] = (jobs.folder / "hangdoc-reports").iterdir()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert modes == {"report.json": 0o600, "report.md": 0o600, "report.html": 0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_the_report_is_on_disk_before_the_first_signal(jobs):
    jobs.script(STARVED)
    handler = "trap 'ls hangdoc-reports/*/report.json; exit' TERM"
    job = run(jobs, "--stall", "1", "--", "sh", "-c", f"{handler}; {sys.executable} job.py & wait")

    assert status(job) == 124
    assert re.search(r"^hangdoc-reports/.*/report.json$", job.output, re.MULTILINE)


def test_orphans_and_processes_that_ignore_sigterm_are_ended_too(jobs):
    source = """
        import os, signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.run("setsid sleep 600 & echo $! > orphan", shell=True)
    """
    job = run(jobs, "--stall", "1", "--", sys.executable, "-c", jobs.script(source).read_text() + STARVED)

    assert status(job) == 124
    assert "Ended 2 processes." in job.output
    assert procfs.stat(int((jobs.folder / "orphan").read_text())) is None


def test_the_job_is_ended_even_if_no_report_can_be_saved(jobs):
    job = run_python(jobs, DEADLOCK, "--out", "/proc/nowhere")

    assert status(job) == 124
    assert "DEADLOCKED" in job.output
    assert "No report was saved: cannot write to /proc/nowhere" in job.output


def test_no_kill_reports_and_lets_the_job_be(jobs):
    job = run_python(jobs, DEADLOCK, "--no-kill").says("Report:")
    [report] = reports(jobs)
    os.kill(report["processes"][0]["pid"], signal.SIGUSR1)

    assert status(job) == -signal.SIGUSR1


def test_a_stalled_job_gets_one_report_and_lives(jobs):
    job = run_python(jobs, POLLS + "raise SystemExit(7)", "--stall", "1").says("Report:")
    (jobs.folder / "done").touch()

    assert status(job) == 7
    assert [report["verdict"] for report in reports(jobs)] == ["stalled"]
    assert outcomes(jobs)[0] in (["reported", "exited"], ["reported", "went on"])  # A look may have seen it move.


def test_kill_after_ends_a_stalled_job(jobs):
    job = run_python(jobs, POLLS, "--stall", "1", "--kill-after", "3")

    assert status(job) == 124
    assert (reports(jobs)[-1]["verdict"], reports(jobs)[-1]["stalled_for"] >= 3) == ("stalled", True)


def test_an_unknown_hang_gets_its_line_and_no_guessed_cause(jobs):
    job = run_python(
        jobs, "import threading\ndef wait_for_go():\n    threading.Event().wait()\nwait_for_go()", "--stall", "1"
    )

    assert status(job) == 124
    [report] = reports(jobs)
    assert (report["verdict"], [found["id"] for found in report["findings"]]) == ("hung", ["unexplained"])
    assert "job.py:3 in wait_for_go" in job.output


def test_of_two_independent_jobs_only_the_deadlocked_one_is_ended(jobs):
    jobs.script(DEADLOCK, "stuck.py")
    jobs.script(BUSY + "\nimport time; time.sleep(4); print('finished')", "fine.py")
    script = f"{sys.executable} stuck.py & {sys.executable} fine.py; wait"
    job = run(jobs, "--", "sh", "-c", script).says("Ended 1 process. The rest of the job goes on.")
    (jobs.folder / "done").touch()

    assert status(job) == 0
    assert job.output.endswith("finished\n")
    assert [(report["verdict"], report["partial"]) for report in reports(jobs)] == [("deadlocked", True)]


def test_a_python_parent_keeps_the_workers_that_still_work(jobs):
    source = """
        import multiprocessing, os, threading, time
        def trial(number):
            lock = threading.Lock()
            with lock:
                if number == 0:
                    with lock:
                        pass
            while not os.path.exists("done"):
                time.sleep(0.05)
            time.sleep(4)
        workers = [multiprocessing.get_context("fork").Process(target=trial, args=(n,)) for n in range(2)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
        print("codes", [worker.exitcode for worker in workers])
    """
    job = run_python(jobs, source).says("The rest of the job goes on.")
    (jobs.folder / "done").touch()

    assert status(job) == 0
    assert "codes [-15, 0]" in job.output


def test_a_hang_piped_through_tee_beside_a_server_ends_with_124(jobs):
    jobs.script(DEADLOCK)
    server = f"{sys.executable} -um http.server --bind 127.0.0.1 0 > served & echo $! > server"
    server += "; until grep -qs Serving served; do sleep 0.1; done"
    job = run(jobs, "--stall", "2", "--", "sh", "-c", f"{server}; {sys.executable} job.py | tee log")

    assert status(job) == 124
    assert procfs.stat(int((jobs.folder / "server").read_text())) is None


def test_a_worker_that_hangs_on_its_oom_is_ended_though_nothing_waits_for_it(jobs):
    jobs.script(EXIT_AFTER_OOM, "worker.py")
    source = "import subprocess, sys\nsubprocess.Popen([sys.executable, 'worker.py'])\n" + UNTIL_TOLD + "time.sleep(4)"
    job = run_python(jobs, source, "--stall", "1").says("Ended 1 process.")
    (jobs.folder / "done").touch()

    assert status(job) == 0
    assert reports(jobs)[0]["findings"][0]["family"] == "shutdown-join"


ATEXIT_BESIDE_A_READER = """
import atexit, os, threading, time
uploaded, pending = threading.Event(), ["results"]
def read_status():
    while not os.path.exists("done"):
        open("/proc/self/statm").read()
        time.sleep(0.2)
    {then}
def leave():
    print("ready", flush=True)
    {wait}
    os._exit(0)
threading.Thread(target=read_status, daemon=True).start()
atexit.register(leave)
bytearray(1 << 60)
"""


@pytest.mark.parametrize("wait", ["uploaded.wait()", "threading.Event().wait()"])
def test_a_heartbeat_that_cannot_wake_an_exit_does_not_keep_it_alive(jobs, wait):
    job = run_python(jobs, ATEXIT_BESIDE_A_READER.format(then="pass", wait=wait), "--stall", "1")

    assert (status(job), reports(jobs)[-1]["verdict"]) == (124, "hung")


@pytest.mark.parametrize(
    ("then", "wait"), [("uploaded.set()", "uploaded.wait()"), ("pending.clear()", "while pending: time.sleep(0.1)")]
)
def test_an_exit_that_waits_or_polls_for_such_a_thread_is_spared(jobs, then, wait):
    job = run_python(jobs, ATEXIT_BESIDE_A_READER.format(then=then, wait=wait), "--stall", "1")
    job.says("is still going on")
    (jobs.folder / "done").touch()

    assert status(job) == 0


def test_an_exit_that_keeps_moving_is_only_ever_stalled(jobs):
    source = """
        import os, threading, time
        def upload():
            with open("copy", "wb", buffering=0) as copy:
                while not os.path.exists("done"):
                    copy.write(bytes(4096))
                    time.sleep(0.05)
        threading.Thread(target=upload).start()
        bytearray(1 << 60)
    """
    job = run_python(jobs, source, "--stall", "1").says("is still going on")
    (jobs.folder / "done").touch()

    assert status(job) == 1
    assert [report["verdict"] for report in reports(jobs)] == ["stalled"]
    assert (outcomes(jobs), "EXITED" in job.output) == ([["reported", "exited"]], True)


@pytest.mark.parametrize("option", [["--progress", r"^step \d+"], ["--progress-file", "checkpoint"]])
def test_a_busy_job_without_the_users_progress_is_stalled_never_hung(jobs, option):
    job = run_python(jobs, BUSY, "--stall", "1", *option).says("Report:")
    (jobs.folder / "done").touch()

    assert status(job) == 0
    assert [(report["verdict"], "--progress" in report["reason"]) for report in reports(jobs)] == [("stalled", True)]


@pytest.mark.parametrize("option", [["--progress", r"^step \d+"], ["--progress-file", "checkpoint"]])
def test_the_users_progress_keeps_a_quiet_job_working(jobs, option):
    source = """
        import queue
        for step in range(40):
            try:
                queue.Queue().get(timeout=0.15)
            except queue.Empty:
                print(f"\\r\\x1b[1mstep {step}", end="", flush=True)
                open("checkpoint", "w").close()
    """
    job = run_python(jobs, source, "--stall", "2", "--kill-after", "2", *option, stdout=subprocess.DEVNULL)

    assert (status(job), reports(jobs)) == (0, [])


def test_kubernetes_gets_the_verdict_in_the_termination_log(jobs):
    job = run_python(jobs, DEADLOCK, env=os.environ | {"HANGDOC_TERMINATION_LOG": "reason"})

    assert status(job) == 124
    assert (jobs.folder / "reason").read_text().startswith("DEADLOCKED")


@pytest.mark.usefixtures("with_tensorflow")
def test_the_example_is_diagnosed_as_the_readme_says(jobs):
    job = run(jobs, "--stall", "2", "--", sys.executable, ROOT / "examples/oom_hang.py")

    assert status(job) == 124
    [report] = reports(jobs)
    families = [finding["family"] for finding in report["findings"]]
    assert (families[0], families[-1]) == ("shutdown-join", "out-of-memory")
    assert report["findings"][0]["culprits"][0]["function"] == "load"


@pytest.mark.heavy
@pytest.mark.parametrize("environment", ["tf21", "tf115"])
def test_old_tensorflow_hangs_on_a_generator_whose_thread_is_gone(jobs, environment):
    job = run(jobs, "--stall", "3", "--", environment_with(environment), ROOT / "tests/programs/generator_at_exit.py")

    assert status(job) == 124
    report = reports(jobs)[-1]
    first = report["findings"][0]
    assert (first["id"], first["culprits"][0]["function"]) == ("generator-thread-ended", "samples")
    assert any(thread["tid"] is None for thread in report["processes"][0]["threads"])


@pytest.mark.heavy
def test_the_oom_of_a_finalising_python_is_found_without_any_log(jobs):
    job = jobs.start(
        environment_with("tf21"), ROOT / "tests/programs/generator_at_exit.py", stderr=subprocess.PIPE, env={}
    )
    until(lambda: b"ResourceExhaustedError: " in job.stderr.readline())
    report = attach(jobs, job.pid)

    assert (report["verdict"], [event["severity"] for event in report["oom"]]) == ("hung", ["error"])
