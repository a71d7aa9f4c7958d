"""Ranks that are plain Python, each under its own `hangdoc run`, with one folder between them."""

import json
import os
import signal
import sys
import time
from types import SimpleNamespace

import pytest

from hangdoc.linux import procfs
from hangdoc.linux.process_names import WATCHER_NAME
from hangdoc.watch.ranks import round as rounds_of_ranks
from hangdoc.watch.ranks.attendance import LEAST_PATIENCE
from hangdoc.watch.ranks.meeting import Meeting
from hangdoc.watch.ranks.round import FIRST, HERE, Patience, Round
from tests.support.jobs import until
from tests.support.watching import hangdoc, outcomes, reports, run, status

RANK = """
import os, socket, sys, threading, time
rank = int(os.environ["RANK"])
with socket.create_server(("127.0.0.1", 0)) as listener:
    if rank == 0:
        with open("draft", "w") as file:
            file.write(str(listener.getsockname()[1]))
        os.rename("draft", os.environ["MASTER_PORT"])
        peer = listener.accept()[0]
    else:
        while not os.path.exists(os.environ["MASTER_PORT"]):
            time.sleep(0.02)
        peer = socket.create_connection(("127.0.0.1", int(open(os.environ["MASTER_PORT"]).read())))
def save():
    threading.Event().wait()
def exchange():
    print("ready", flush=True)
    if rank == 0:
        peer.recv(1)
    elif sys.argv[1] == "stuck":
        save()
    else:
        while not os.path.exists("done"):
            sum(range(100_000))
        peer.send(b"!")
exchange()
"""


@pytest.fixture
def rank(jobs):
    script = jobs.script(RANK)

    def start(number, fault="stuck", *options, port="1", watched=True):
        variables = os.environ | {
            "RANK": str(number),
            "WORLD_SIZE": "2",
            "MASTER_ADDR": "localhost",
            "MASTER_PORT": port,
        }
        command = [sys.executable, script, fault]
        return (
            run(jobs, "--stall", "2", *options, "--", *command, env=variables)
            if watched
            else jobs.start(*command, env=variables)
        )

    return start


def test_one_report_names_the_odd_rank_and_all_end(jobs, rank):
    assert [status(job) for job in [rank(0), rank(1)]] == [124, 124]

    [report] = reports(jobs)
    assert report["verdict"] == "hung"
    assert "rank 1 is in `save`" in report["ranks"]
    assert outcomes(jobs) == [["reported", "ended"]]


def test_a_slow_rank_keeps_the_others_alive_even_under_kill_after(jobs, rank):
    ranks = [rank(number, "slow", "--kill-after", "2") for number in range(2)]
    until(lambda: list(jobs.folder.glob("hangdoc-reports/.ranks-*/round-3/decision")), "three rounds")
    (jobs.folder / "done").touch()

    assert ([status(job) for job in ranks], reports(jobs)) == ([0, 0], [])


def test_a_rank_whose_watcher_is_late_is_awaited_where_its_silence_would_end_the_job(jobs, rank):
    def rounds(pattern=""):
        return list(jobs.folder.glob(f"hangdoc-reports/.ranks-*/round-{pattern}"))

    ranks = [rank(number, "slow", "--kill-after", "2") for number in range(2)]
    until(lambda: rounds("1/decision"), "the first round")
    [watcher] = [
        each for each in procfs.tree([ranks[1].pid]) if each.ppid == ranks[1].pid and each.name == WATCHER_NAME
    ]
    os.kill(watcher.pid, signal.SIGSTOP)
    until(lambda: rounds("2"), "the second round")
    time.sleep(1.5 * LEAST_PATIENCE)  # This is how late it is.
    os.kill(watcher.pid, signal.SIGCONT)
    until(lambda: rounds("[23]/decision"), "its decision")
    (jobs.folder / "done").touch()

    assert ([status(job) for job in ranks], reports(jobs)) == ([0, 0], [])


def test_a_rank_that_stays_silent_does_not_stop_kill_after(jobs, rank):
    rank(1, watched=False)

    assert status(rank(0, "stuck", "--kill-after", "2")) == 124
    assert [each[-1] for each in outcomes(jobs)] == ["ended"]


def test_healthy_ranks_sign_in_under_kill_after_and_leave_nothing_behind(jobs, rank):
    ranks = [rank(number, "slow", "--kill-after", "1h", "--stall", "1h") for number in range(2)]
    until(lambda: len(list(jobs.folder.glob("hangdoc-reports/.ranks-*/watchers/[!.]*"))) == 2, "both to sign in")
    (jobs.folder / "done").touch()

    assert [status(job) for job in ranks] == [0, 0]
    assert list(jobs.folder.glob("hangdoc-reports/*")) == []


@pytest.mark.parametrize(("has_signed_in", "seconds"), [(False, 6), (True, 30)])
def test_a_round_waits_long_only_for_a_rank_that_has_a_watcher(tmp_path, monkeypatch, has_signed_in, seconds):
    leader, other, pauses = Meeting(tmp_path, "run", 2), Meeting(tmp_path, "run", 2), []
    for meeting in [leader, other] if has_signed_in else [leader]:
        meeting.sign_in()
    monkeypatch.setattr(rounds_of_ranks, "time", SimpleNamespace(monotonic=lambda: sum(pauses)))
    round_ = Round(leader, leader.call()[0], Patience(6, 30), 240, pauses.append)
    round_.say(HERE, [0])
    round_.say(FIRST, True)

    round_.await_firsts()

    assert sum(pauses) == pytest.approx(seconds, abs=0.5)


def test_a_silent_rank_is_missing_evidence(jobs, rank):
    rank(1, watched=False)
    waiting = rank(0).says("Report:")

    [report] = reports(jobs)
    assert (report["verdict"], waiting.poll()) == ("stalled", None)
    assert "no snapshot came from rank 1" in report["ranks"]


def test_the_files_of_an_earlier_run_do_not_answer_for_a_silent_rank(jobs, rank):
    assert [status(job) for job in [rank(0), rank(1)]] == [124, 124]
    (jobs.folder / "1").unlink()
    rank(1, watched=False)
    waiting = rank(0).says("Report:")

    assert (reports(jobs)[-1]["verdict"], waiting.poll()) == ("stalled", None)
    assert "no snapshot came from rank 1" in reports(jobs)[-1]["ranks"]


def test_two_jobs_in_one_folder_stay_apart(jobs, rank):
    healthy = [rank(number, "slow", port="2") for number in range(2)]
    assert [status(job) for job in [rank(0), rank(1)]] == [124, 124]
    (jobs.folder / "done").touch()

    assert [status(job) for job in healthy] == [0, 0]
    assert [len(report["processes"]) for report in reports(jobs)] == [2]


def test_analyze_merges_folders_afterwards(jobs, rank):
    for job in [rank(number, watched=False) for number in range(2)]:
        hangdoc(jobs, "attach", job.says("ready").pid, "--stall", "1", "--out", "apart")
    merged = json.loads(hangdoc(jobs, "analyze", *(jobs.folder / "apart").iterdir(), "--format", "json").stdout)

    assert merged["ranks"] == "rank 0 is in `exchange` at job.py:19; rank 1 is in `save` at job.py:15"
