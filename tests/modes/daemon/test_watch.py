"""`hangdoc watch`. Whenever it looks for jobs itself, it does so in a PID namespace of the test's own."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hangdoc.linux import procfs
from tests.support.jobs import HANGDOC, until
from tests.support.pythons import require
from tests.support.watching import DEADLOCK, EXIT_AFTER_OOM, STARVED, UNTIL_TOLD, hangdoc, outcomes, reports, status

QUICK = ["--stall", "2", "--grace", "1"]
NOBODY = 65534
TENSORFLOW = "import tensorflow as tf\n"
TENSORFLOW_OOM = TENSORFLOW + EXIT_AFTER_OOM.replace("bytearray(1 << 60)", "tf.ones((1 << 24, 1 << 24))")
NEW_ROOT = (
    "mkdir -p root; mount -t tmpfs none root; mkdir root/old root/proc root/job; cp {script} root/job/; "
    "for d in usr bin lib lib64 etc dev {prefixes}; do"
    "  [ -e /$d ] && mkdir -p root/$d && mount --rbind /$d root/$d; "
    "done; cd root; mount -t proc proc proc; /usr/sbin/pivot_root . old; umount -l old; cd /job; "
    "{python} {script}; echo status $?"
)


class Machine:
    """A PID namespace whose first process is a shell that takes commands."""

    def __init__(self, jobs):
        self.jobs = jobs
        mapped = ["-r"] * (os.geteuid() != 0)
        self.shell = jobs.start("unshare", *mapped, "-pf", "--kill-child", "--mount-proc", "sh", stdin=subprocess.PIPE)

    def start(self, name, command):
        """In the background. Its output, and then its status, go to the file `name`."""
        (self.jobs.folder / name).touch()
        self.shell.stdin.write(f"({command}; echo status $?) </dev/null >>{name} 2>&1 &\n".encode())
        self.shell.stdin.flush()

    def python(self, name, source, before="", after=""):
        self.jobs.script(source, f"{name}.py")
        self.start(name, f"{before} {sys.executable} {name}.py {after}")

    def daemon(self, *words):
        self.start("daemon", shlex.join([HANGDOC, "watch", *QUICK, *words]))
        self.says("daemon", "started")

    def output(self, name):
        return (self.jobs.folder / name).read_text(errors="replace")

    def says(self, name, text):
        until(lambda: text in self.output(name), f"{text!r} from {name}")

    def reported(self):
        found = [(report["processes"][0]["command"][-1], report["verdict"]) for report in reports(self.jobs)]
        return sorted(found)


@pytest.fixture
def machine(jobs):
    return Machine(jobs)


@pytest.mark.usefixtures("with_tensorflow")
def test_one_daemon_over_a_mix_of_jobs(jobs, machine):
    machine.python("early_oom", TENSORFLOW_OOM)
    machine.python("healthy", TENSORFLOW + UNTIL_TOLD)
    machine.python("bystander", DEADLOCK)
    for name in ("early_oom", "healthy", "bystander"):
        machine.says(name, "ready")
    machine.daemon()
    machine.python("deadlock", TENSORFLOW + DEADLOCK)
    machine.python("piped_oom", TENSORFLOW_OOM, after="2>&1 | cat")
    machine.python("own_watcher", TENSORFLOW + DEADLOCK, before=f"{HANGDOC} run --no-kill --")
    jobs.script(TENSORFLOW_OOM, "contained.py")
    prefixes = " ".join(prefix.lstrip("/") for prefix in {sys.prefix, sys.base_prefix})
    inside = NEW_ROOT.format(script="contained.py", prefixes=prefixes, python=sys.executable)
    machine.start("contained", f"unshare -pfm sh -c {shlex.quote(inside)}")

    for name in ("early_oom", "contained"):
        machine.says(name, "status 143")
    machine.says("piped_oom", "status 0")
    machine.says("daemon", "is not ended: it did not run out of memory")
    machine.says("own_watcher", "Report:")
    (jobs.folder / "done").touch()
    machine.says("healthy", "status 0")
    assert machine.reported() == [
        ("contained.py", "hung"),
        ("deadlock.py", "deadlocked"),
        ("early_oom.py", "hung"),
        ("own_watcher.py", "deadlocked"),
        ("piped_oom.py", "hung"),
    ]
    assert all("status" not in machine.output(name) for name in ("bystander", "deadlock", "own_watcher", "daemon"))
    [contained] = [r["processes"][0] for r in reports(jobs) if r["processes"][0]["command"][-1] == "contained.py"]
    assert contained["inner_pid"] not in (None, contained["pid"])
    assert "feed" in {frame["function"] for thread in contained["threads"] for frame in thread["frames"]}
    assert any("tsl::" in frame["function"] for thread in contained["threads"] for frame in thread["frames"])


def test_match_exclude_and_kill_choose_what_is_ended_and_the_shell_is_not_part_of_it(machine):
    machine.daemon("--match", r"train_\w+\.py", "--exclude", "precious", "--kill")
    machine.python("train_precious", DEADLOCK)
    machine.python("other", DEADLOCK)
    machine.says("train_precious", "ready")
    machine.says("other", "ready")
    machine.python("train_stuck", DEADLOCK, before="sh -c '$0 $1; echo the script goes on'")

    machine.says("train_stuck", "the script goes on")
    assert machine.reported() == [("train_stuck.py", "deadlocked")]


@pytest.mark.usefixtures("with_tensorflow")
def test_workers_that_load_the_framework_are_one_job_with_their_parent(jobs, machine):
    source = """
        import multiprocessing
        def work(barrier):
            import tensorflow
            barrier.wait()
        if __name__ == "__main__":
            context = multiprocessing.get_context("fork")
            barrier = context.Barrier(3)
            workers = [context.Process(target=work, args=(barrier,)) for _ in range(2)]
            [worker.start() for worker in workers]
            [worker.join() for worker in workers]
    """
    machine.daemon("--kill")
    machine.python("parent", source)

    machine.says("parent", "status 143")
    assert [(report["verdict"], len(report["processes"])) for report in reports(jobs)] == [("hung", 3)]


def test_given_jobs_are_ended_and_the_daemon_leaves_when_they_are_gone(jobs):
    stuck, fine = (jobs.start(sys.executable, "-c", source) for source in (DEADLOCK, UNTIL_TOLD))
    daemon = jobs.start(HANGDOC, "watch", *QUICK, stuck.pid, fine.pid)

    assert status(stuck) == -signal.SIGTERM
    (jobs.folder / "done").touch()
    assert (status(fine), status(daemon)) == (0, 0)


def test_status_metrics_and_a_clean_stop(jobs):
    job = jobs.python(UNTIL_TOLD)
    assert "no daemon is running" in hangdoc(jobs, "status").stderr
    daemon = jobs.start(HANGDOC, "watch", *QUICK, job.pid, "--metrics-file", "hangdoc.prom").says("watching")
    until(lambda: "idle" in hangdoc(jobs, "status").stdout)

    [listed] = json.loads(hangdoc(jobs, "status", "--format", "json").stdout)["jobs"]
    assert (listed["pid"], listed["sources"]) == (job.pid, ["log", "memory", "cgroup"])
    families = text_string_to_metric_families((jobs.folder / "hangdoc.prom").read_text())
    values = {(s.name, s.labels.get("verdict")): s.value for family in families for s in family.samples}
    assert (values["hangdoc_jobs", "idle"], values["hangdoc_ended_total", None]) == (1, 0)
    daemon.terminate()
    assert (status(daemon), job.poll(), hangdoc(jobs, "status").returncode) == (0, None, 1)


def test_under_journald_lines_carry_a_priority_and_no_time(jobs):
    job = jobs.python(DEADLOCK)
    stream = os.stat(jobs.script("", "output1.txt"))
    environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
    daemon = jobs.start(HANGDOC, "watch", job.pid, env=environment)

    assert status(daemon) == 0
    assert "\n<4>deadlocked: " in daemon.output
    assert all(line[:3] in ("<4>", "<6>") for line in daemon.output.splitlines())


def test_reload_takes_a_good_file_and_keeps_the_old_one_over_a_bad(jobs):
    configuration = jobs.script("stall: 1\nno-kill: true\n", "config.yaml")
    job = jobs.python(STARVED)
    daemon = jobs.start(HANGDOC, "watch", "--config", configuration, job.pid).says("hung:")
    configuration.write_text("stall: 1\ngrace: often\n")
    daemon.send_signal(signal.SIGHUP)

    daemon.says(f"the old configuration stays: {configuration}:2: grace: 'often' is not a duration")
    assert job.poll() is None
    configuration.write_text("stall: 1\n")
    daemon.send_signal(signal.SIGHUP)
    assert status(job) == -signal.SIGTERM
    assert (status(daemon), outcomes(jobs)) == (0, [["reported", "reported", "ended"]])


def test_on_incident_gets_the_report_and_old_reports_are_pruned(jobs):
    pids = [jobs.start(sys.executable, "-c", source).pid for source in (DEADLOCK, DEADLOCK, DEADLOCK, UNTIL_TOLD)]
    command = 'echo $HANGDOC_VERDICT "$(basename "$HANGDOC_REPORT")" >> heard; exit 3'
    daemon = jobs.start(HANGDOC, "watch", *pids, "--keep", "2", "--on-incident", command)
    heard = jobs.script("", "heard")
    until(lambda: heard.read_text().count("deadlocked report.json") == 3)
    daemon.says("--on-incident exited with status 3")
    (jobs.folder / "done").touch()

    assert status(daemon) == 0
    assert daemon.output.count("--on-incident") == 1
    assert len(reports(jobs)) == 2


def test_an_on_incident_command_that_hangs_is_ended(jobs):
    pids = [jobs.start(sys.executable, "-c", source).pid for source in (DEADLOCK, UNTIL_TOLD)]
    options = ["--on-incident", "sleep 600 & echo $! > helper; wait", "--on-incident-timeout", "2"]
    jobs.start(HANGDOC, "watch", *pids, *options).says("--on-incident was ended after 2 s")

    helper = int((jobs.folder / "helper").read_text())
    until(lambda: not (stat := procfs.stat(helper)) or stat.ended)


def test_reports_that_cannot_be_saved_are_logged_once_and_jobs_are_still_ended(jobs):
    stuck = [jobs.start(sys.executable, "-c", DEADLOCK) for _ in range(2)]
    daemon = jobs.start(HANGDOC, "watch", *(job.pid for job in stuck), "--out", "/proc/nowhere")

    assert [status(job) for job in (*stuck, daemon)] == [-signal.SIGTERM, -signal.SIGTERM, 0]
    assert daemon.output.count("No report was saved") == 1


WITH_A_SLOW_FIRST_UNWINDING = """
import os, time
from hangdoc.capture.native import libdw
from hangdoc.cli.main import main
def slow_at_first(*arguments, unwind=libdw._unwind):
    if not os.path.exists("first"):
        os.mkdir("first")
        time.sleep(55)
    return unwind(*arguments)
libdw._unwind = slow_at_first
raise SystemExit(main())
"""


def test_a_slow_capture_of_one_job_delays_no_other(jobs):
    first = jobs.start(sys.executable, "-c", DEADLOCK)
    second = jobs.start(sys.executable, "-c", UNTIL_TOLD + DEADLOCK)
    daemon = jobs.script(WITH_A_SLOW_FIRST_UNWINDING, "daemon.py")
    jobs.start(sys.executable, daemon, "watch", *QUICK, first.pid, second.pid)
    until((jobs.folder / "first").exists)
    (jobs.folder / "done").touch()

    assert (status(second), first.poll()) == (-signal.SIGTERM, None)


@pytest.mark.parametrize("rotation", ["rename", "copy and truncate"])
def test_a_log_is_followed_through_rotation(jobs, rotation):
    log = jobs.script("starting\n" * 100, "train.log")
    job = jobs.start(sys.executable, "-c", UNTIL_TOLD + STARVED, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    daemon = jobs.start(HANGDOC, "watch", *QUICK, job.pid, "--log", log).says("its log")
    if rotation == "rename":
        log.rename(jobs.folder / "train.log.1")
    log.write_text("MemoryError\n")
    (jobs.folder / "done").touch()

    assert status(daemon) == 0
    assert [event["severity"] for event in reports(jobs)[0]["oom"]] == ["error"]


def test_root_gives_a_report_to_the_jobs_user_alone(jobs):
    require(os.geteuid() == 0, "root")
    secret = jobs.script("a line that only root may read\n", "private.log")
    secret.chmod(0o600)
    source = f"import os, threading; os.setresgid(*[{NOBODY}] * 3); os.setresuid(*[{NOBODY}] * 3)" + DEADLOCK
    with secret.open("a") as log:
        job = jobs.python(source, stderr=log).says("ready")

    assert status(jobs.start(HANGDOC, "watch", job.pid, "--out", "kept")) == 0
    [folder] = (jobs.folder / "kept" / str(NOBODY)).iterdir()
    assert {(path.stat().st_uid, path.stat().st_mode & 0o077) for path in (folder, *folder.iterdir())} == {(NOBODY, 0)}
    assert "only root may read" not in (folder / "report.json").read_text()
    assert "deadlocked" in hangdoc(jobs, "report").stdout.lower()
