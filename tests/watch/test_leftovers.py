"""What `run` and the daemon do about the processes that stay when a job's first process has gone."""

import json
import os
import shlex
import signal
import sys

import pytest

from hangdoc.linux import procfs
from tests.modes.daemon.test_watch import Machine
from tests.parse.logs import pytorch_error
from tests.support.jobs import HANGDOC, PROGRAMS, until
from tests.support.nvml import StandIn, User, card
from tests.support.watching import STARVED, UNTIL_TOLD, environment_with, hangdoc, outcomes, reports, run, status
from tests.support.webhook import webhook

JOB = (sys.executable, PROGRAMS / "leaves_behind.py")
KILLED = -signal.SIGKILL
WITH_A_CARD = "mkdir dev; mount --rbind /dev dev; mount -t tmpfs none /dev; touch /dev/nvidia0; ln -s $PWD/dev/* /dev"
FORKS_ON_THE_CARD = """
import os, time
device, (reader, writer) = open("/dev/nvidia0"), os.pipe()
if not (worker := os.fork()):
    os.read(reader, 1)
print("pids", os.getpid(), worker, flush=True)
while not os.path.exists("go"):
    time.sleep(0.05)
print({error!r}, flush=True)
os._exit(1)
"""
WITH_A_LOADER = """
import os, torch
batches = iter(torch.utils.data.DataLoader(range(1000), num_workers=2))
next(batches)
os.kill(os.getpid(), 9)
"""


def pids(jobs, *kinds):
    return {int(pid) for kind in kinds for pid in (jobs.folder / kind).read_text().split()}


def living(pids):
    return {pid for pid in pids if (stat := procfs.stat(pid)) and not stat.ended}


def verdicts(report):
    return {each["pid"]: each["verdict"] for each in report["leftovers"]}


def beside_a_card(jobs, *words):
    stand_in = StandIn(jobs.folder)
    command = shlex.join([HANGDOC, "run", "--grace", "1", *words, "--", sys.executable, "job.py"])
    variables = os.environ | stand_in.environment
    return stand_in, jobs.start("unshare", "-rm", "sh", "-c", f"{WITH_A_CARD}; exec {command}", env=variables)


@pytest.mark.parametrize(("how", "kind", "expected"), [("kill", "forked", KILLED), ("3", "spawned", 3)])
def test_stuck_workers_are_reported_announced_and_ended_and_the_status_is_the_jobs(jobs, how, kind, expected):
    with webhook() as hook:
        job = run(jobs, "--notify", hook.url, "--restarts", "2", "--record", "looks", "--", *JOB, how, kind)

        assert status(job) == expected, job.output
        [message] = until(lambda: hook.messages, "a message")
    [report], workers = reports(jobs), pids(jobs, kind)
    assert (report["verdict"], report["status"], job.output.count("ready")) == ("exited", expected, 1)
    assert ({verdicts(report)[pid] for pid in workers}, living(workers)) == ({"hung"}, set()), job.output
    assert outcomes(jobs) == [["reported", "ended"]]
    assert ("can never go on" in message, "Ended 2 processes" in message) == (True, True), message
    replayed = json.loads(hangdoc(jobs, "analyze", "looks", "--format", "json").stdout)
    assert (verdicts(replayed), set(replayed["decisions"][-1]["processes"])) == (verdicts(report), workers)


def test_those_that_work_serve_or_may_yet_go_on_are_named_and_finish(jobs):
    healthy = ("server", "saver", "thread", "alarm", "producer")
    job = run(jobs, "--kill-after", "1", "--", *JOB, "kill", *healthy, "uploader", "stuck", "watchful")

    assert status(job) == KILLED
    [report], spared = reports(jobs), pids(jobs, *healthy)
    assert living(spared | pids(jobs, "stuck", "watchful")) == spared, job.output
    assert {verdicts(report)[pid] for pid in spared} <= {"working", "idle", "stalled"}
    assert pids(jobs, "watchful").isdisjoint(verdicts(report))
    (jobs.folder / "go").touch()
    until(lambda: all((jobs.folder / name).exists() for name in ("saved", "received", "uploaded")))


def test_a_reader_of_the_stuck_workers_pipe_is_left_to_finish(jobs):
    job = run(jobs, "--", *JOB, "kill", "uploader", "stuck")

    assert (status(job), "Ended 1 process." in job.output) == (KILLED, True), job.output
    until((jobs.folder / "uploaded").exists)


def test_no_kill_ends_nothing(jobs):
    job = run(jobs, "--no-kill", "--", *JOB, "kill", "stuck")

    assert (status(job), living(pids(jobs, "stuck"))) == (KILLED, pids(jobs, "stuck"))
    assert "leaving out --no-kill would end" in reports(jobs)[0]["action"]


@pytest.mark.parametrize(("how", "kinds", "expected"), [("0", ["server", "stuck"], 0), ("kill", ["watchful"], KILLED)])
def test_nothing_is_said_of_what_a_success_leaves_or_of_a_worker_that_follows_its_parent(jobs, how, kinds, expected):
    job = run(jobs, "--", *JOB, how, *kinds)

    assert (status(job), reports(jobs), len(job.output.splitlines())) == (expected, [], 1)
    assert living(pids(jobs, *kinds)) == (set() if expected else pids(jobs, *kinds))


@pytest.mark.parametrize(
    ("number", "kind", "is_ended"),
    [(signal.SIGINT, "stuck", False), (signal.SIGTERM, "stuck", True), (signal.SIGTERM, "saver", False)],
)
def test_of_a_job_that_was_told_to_stop_only_the_stuck_are_reported_and_after_ctrl_c_none(jobs, number, kind, is_ended):
    job = run(jobs, "--", *JOB, "wait", kind).says("ready")
    job.send_signal(number)

    assert status(job) == (1 if number == signal.SIGINT else -number)
    assert (len(reports(jobs)), not living(pids(jobs, kind))) == (int(is_ended), is_ended)


def test_an_older_child_of_hangdoc_is_no_leftover(jobs):
    job = jobs.start("bash", "-c", f"sleep 600 & exec {HANGDOC} run -- false")

    assert (status(job), job.output) == (1, "")


def test_a_leftovers_secrets_stay_out_of_the_report(jobs):
    script = jobs.script(STARVED)
    source = f"import os, subprocess, sys; subprocess.Popen([sys.executable, '{script}', '--password', 'hunter' * 2])"
    job = run(jobs, "--", sys.executable, "-c", f"{source}; os._exit(1)")

    assert (status(job), "hunterhunter" in job.output) == (1, False)
    assert reports(jobs)[0]["leftovers"][0]["command"][-2:] == ["--password", "[redacted]"]


def test_an_oom_report_names_who_else_holds_the_card_and_what_the_leftovers_hold(jobs):
    jobs.script(FORKS_ON_THE_CARD.format(error=pytorch_error()))
    neighbour, elsewhere = (jobs.start("sleep", "600").pid for _ in range(2))
    stand_in, job = beside_a_card(jobs, "-v", "--stall", "2")
    root, worker = map(int, job.says("pids").output.partition("pids")[2].split()[:2])
    stand_in.show(
        card(User(elsewhere)), card(User(root), User(worker, memory=2 << 30), User(neighbour, memory=9 << 30))
    )
    job.await_looks(2)  # The first may have begun before that.
    (jobs.folder / "go").touch()
    job.says("Report:")
    stand_in.show(card(User(elsewhere)), card(User(neighbour, memory=9 << 30)))

    assert status(job) == 1
    [report] = [each for each in reports(jobs) if each["verdict"] == "exited"]
    assert [(each["pid"], each["card"], each["name"]) for each in report["gpu_holders"]] == [(neighbour, 1, "sleep")]
    words = " ".join(job.output.split())
    assert "holds 9.0 GiB on card 1" in words
    assert f"(pid {worker}, with 2.0 GiB of GPU memory) can never go on" in words
    assert "Its 2.0 GiB of GPU memory was freed." in words


def test_no_restart_begins_beside_a_process_that_has_stayed(jobs):
    stuck, other = jobs.script(STARVED), jobs.script(UNTIL_TOLD, "other.py")
    script = f"{sys.executable} {other} & {sys.executable} {stuck}"
    job = run(jobs, "--stall", "2", "--restarts", "1", "--", "sh", "-c", f"{script}; exit 1")

    assert (status(job), "some of its processes are still there" in job.output) == (124, True), job.output


def test_the_daemon_ends_the_stuck_orphans_of_a_job_that_it_was_given(jobs):
    job = jobs.start(*JOB, "wait", "forked").says("ready")
    daemon = jobs.start(HANGDOC, "watch", "--stall", "6", job.pid).says("watching")
    job.kill()

    assert (status(daemon), living(pids(jobs, "forked"))) == (0, set()), daemon.output
    assert verdicts(reports(jobs)[0]) == dict.fromkeys(pids(jobs, "forked"), "hung")


def test_the_daemon_spares_an_orphan_whose_producer_it_never_saw(jobs):
    source = """
        import os, time
        reader, writer = os.pipe()
        if not (consumer := os.fork()):
            os.read(reader, 1)
            os._exit(0)
        print(consumer, "ready", flush=True)
        while not os.path.exists("go"):
            time.sleep(0.05)
        if not os.fork():
            time.sleep(600)
            os.write(writer, b"!")
        os._exit(1)
    """
    job = jobs.python(source).says("ready")
    daemon = jobs.start(HANGDOC, "watch", "--stall", "6", job.pid).says("watching")
    (jobs.folder / "go").touch()

    consumer = {int(job.output.split()[0])}
    assert (status(daemon), reports(jobs), living(consumer)) == (0, [], consumer)


def test_the_daemon_reports_the_orphans_of_a_job_that_it_found_once_and_leaves_them(jobs):
    machine = Machine(jobs)
    machine.start("job", shlex.join([*map(str, JOB), "wait", "forked"]))
    machine.says("job", "ready")
    machine.daemon("--match", r"leaves_behind\.py")
    machine.says("daemon", "watching")
    machine.start("killer", f"kill -9 {machine.output('job').split()[1]}")
    machine.says("daemon", "has ended")
    machine.start("next", shlex.join([*map(str, JOB), "wait"]))
    machine.says("next", "ready")
    machine.says("daemon", f"(pid {machine.output('next').split()[1]},")

    [report] = reports(jobs)
    assert (list(verdicts(report).values()), report["action"]) == (["hung"] * 2, "--kill would end what is stuck")
    assert machine.output("daemon").count("watching") == 2


@pytest.mark.heavy
def test_a_dataloaders_workers_go_by_themselves(jobs):
    job = run(jobs, "--", environment_with("torch"), jobs.script(WITH_A_LOADER))

    assert (status(job), reports(jobs)) == (KILLED, []), job.output
