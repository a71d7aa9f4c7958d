"""A file system that has stopped answering delays the ending of a hung job, and never prevents it."""

import os
import shlex
import signal
import sys
import textwrap

import pytest

from hangdoc.linux import procfs
from tests.support.jobs import HANGDOC, PROGRAMS, until
from tests.support.pythons import require
from tests.support.watching import DEADLOCK, STARVED, UNTIL_TOLD, reports, status

HANGS_WHEN_TOLD = """
import os, queue, time
open("pid", "w").write(str(os.getpid()))
while not os.path.exists("done"):
    time.sleep(0.05)
queue.Queue().get()
"""
WORKS_UNTIL_TOLD = "import os\nprint('ready', flush=True)\nwhile not os.path.exists('done'): sum(range(100_000))"


class Disk:
    """The folder `disk`, as programs see it that are started through `start`."""

    def __init__(self, jobs):
        require(os.access("/dev/fuse", os.R_OK | os.W_OK), "FUSE")
        (jobs.folder / "disk").mkdir()
        self._jobs = jobs
        self._server = jobs.start("unshare", "-rm", sys.executable, PROGRAMS / "stoppable_disk.py", "disk")
        self._server.says("mounted")
        self.pid = self._server.pid

    def start(self, *command, redirect="", **options):
        enter = ["nsenter", "-t", self._server.pid, "-U", "-m", "-w", "--preserve-credentials"]
        return self._jobs.start(*enter, "sh", "-c", f"exec {shlex.join(map(str, command))} {redirect}", **options)

    def run(self, source, *words, **options):
        command = [HANGDOC, "run", "--stall", "1", "--grace", "1", *words, "--", sys.executable]
        return self.start(*command, self._jobs.script(source), **options)

    def stop(self):
        self._server.send_signal(signal.SIGSTOP)
        until(lambda: procfs.stat(self._server.pid).state == "T")

    def resume(self):
        self._server.send_signal(signal.SIGCONT)


@pytest.fixture
def disk(jobs):
    made = Disk(jobs)
    yield made
    made.resume()


def tell(jobs):
    (jobs.folder / "done").touch()


def pid_of(jobs):
    return int((jobs.folder / "pid").read_text())


def is_killed(pid):
    """A process gives its memory back before it closes its files, which may wait for the disk."""
    return not procfs.command(pid)


@pytest.mark.parametrize(
    ("words", "variables", "says"),
    [
        (["--out", "disk/reports"], {}, "No report was saved: cannot write to disk/reports: its file system has"),
        (["--progress-file", "disk/step"], {}, "--progress-file disk/step was not read"),
        (["--termination-log", "disk/reason"], {}, "Exit status 124"),
        (["--out", "disk/reports"], {"RANK": "0", "WORLD_SIZE": "2", "MASTER_PORT": "1"}, "cannot reach the other"),
    ],
    ids=["reports", "progress file", "termination log", "rounds"],
)
def test_run_ends_a_hung_job(disk, words, variables, says):
    disk.stop()
    job = disk.run(DEADLOCK, *words, env=os.environ | variables)

    assert status(job) == 124
    assert "DEADLOCKED" in job.output
    assert says in job.output


def test_a_progress_file_that_does_not_answer_shows_no_lack_of_progress(jobs, disk):
    disk.stop()
    job = disk.run(WORKS_UNTIL_TOLD, "--progress-file", "disk/step", "--kill-after", "1", "-v")
    job.await_looks(6, "working")
    tell(jobs)

    assert (status(job), reports(jobs)) == (0, [])


@pytest.mark.parametrize(("words", "redirect"), [([], ">disk/log"), (["--record", "disk/looks"], "")])
def test_a_disk_that_dies_under_an_open_file(jobs, disk, words, redirect):
    job = disk.run(HANGS_WHEN_TOLD, "-v", *words, redirect=redirect).says("verdict: idle")
    disk.stop()
    tell(jobs)
    job.says("HUNG")
    until(lambda: is_killed(pid_of(jobs)), "the job to be killed")
    disk.resume()

    assert status(job) == 124
    assert reports(jobs)[-1]["findings"][0]["family"] == "queue-stall"


def test_a_job_is_ended_though_standard_error_is_on_the_disk(jobs, disk):
    job = disk.run(HANGS_WHEN_TOLD, "--record", "looks", redirect=">disk/log 2>&1")
    until(lambda: (jobs.folder / "pid").exists() and (jobs.folder / "looks").stat().st_size, "the watch to begin")
    disk.stop()
    tell(jobs)
    until(lambda: is_killed(pid_of(jobs)), "the job to be killed")
    disk.resume()

    assert status(job) == 124
    assert [report["verdict"] for report in reports(jobs)] == ["hung"]


def test_a_log_is_read_again_once_its_disk_answers(jobs, disk):
    error = "MemoryError: Unable to allocate 8.00 GiB for an array with shape (1073741824,) and data type float64"
    source = f"{UNTIL_TOLD}print({error!r}, flush=True){STARVED}"
    job = disk.start(sys.executable, jobs.script(source), redirect=">disk/log 2>&1")
    watcher = disk.start(HANGDOC, "watch", job.pid, "--stall", "1", "-v").says("verdict: idle")
    disk.stop()
    watcher.says("an OOM would show in its memory")
    disk.resume()
    tell(jobs)

    assert status(watcher) == 0
    assert [event["requested_bytes"] for event in reports(jobs)[-1]["oom"]] == [8 << 30]


def test_the_daemon_ends_a_hung_job_and_logs_the_diagnosis(jobs, disk):
    job = disk.start(sys.executable, jobs.script(DEADLOCK)).says("ready")
    disk.stop()
    daemon = disk.start(HANGDOC, "watch", job.pid, "--out", "disk/reports", "--metrics-file", "disk/metrics")

    assert (status(job), status(daemon)) == (-signal.SIGTERM, 0)
    assert "job.py:12 in train" in daemon.output
    assert "cannot write disk/metrics: its file system has stopped answering" in daemon.output


def test_attach_ends_a_hung_job(jobs, disk):
    job = disk.start(sys.executable, jobs.script(DEADLOCK)).says("ready")
    disk.stop()
    attach = disk.start(HANGDOC, "attach", job.pid, "--kill", "--out", "disk/reports")

    assert (status(job), status(attach)) == (-signal.SIGTERM, 4)
    assert "DEADLOCKED" in attach.output


def test_a_job_that_moves_while_the_report_is_being_saved_is_spared(jobs, disk):
    """Only a signal that hangdoc cannot foresee, as from a debugger, wakes it."""
    source = "import os, threading\nopen('pid', 'w').write(str(os.getpid()))\n"
    source += "try:\n    threading.Semaphore(0).acquire()\nexcept KeyboardInterrupt:\n    pass\n"
    disk.stop()
    job = disk.run(source + WORKS_UNTIL_TOLD, "--out", "disk", "-v")
    job.says("action: report")
    os.kill(pid_of(jobs), signal.SIGINT)
    job.says("the job is not ended after all: it has moved since the report")
    tell(jobs)

    assert status(job) == 0


def test_a_disk_that_dies_just_as_a_tool_starts(jobs, disk):
    """The disk passes the trial that comes before each start, and then the new process cannot close its files."""
    hangdoc = f"""
        import os, signal, sys
        from hangdoc.cli.main import main
        from hangdoc.linux import user_files

        def pass_and_then_die():
            trial()
            user_files.set_aside_the_dead = trial
            os.kill({disk.pid}, signal.SIGSTOP)
            while open("/proc/{disk.pid}/stat").read().split()[2] != "T":
                pass

        trial, user_files.set_aside_the_dead = user_files.set_aside_the_dead, pass_and_then_die
        sys.exit(main())
    """
    tell(jobs)
    command = ["run", "--stall", "1", "--grace", "1", "--", sys.executable, jobs.script(HANGS_WHEN_TOLD)]
    job = disk.start(sys.executable, "-c", textwrap.dedent(hangdoc), *command, redirect=">disk/log")
    job.says("HUNG")
    until(lambda: is_killed(pid_of(jobs)), "the job to be killed")
    was_stopped = procfs.stat(disk.pid).state == "T"
    disk.resume()

    assert (was_stopped, status(job)) == (True, 124)
