"""One stall is one incident, which says what was done about it and when."""

import json
import os
import shutil
import signal

import pytest
from msgspec.structs import replace

from hangdoc import api
from hangdoc.model.diagnosis import Diagnosis
from hangdoc.report import store
from hangdoc.watch.saved_incidents import SavedIncidents
from tests.report import incidents
from tests.support.jobs import until
from tests.support.watching import POLLS, STARVED, hangdoc, is_blocked, outcomes, reports, run_python, status

WORKS_AND_HANGS = """
import time
while not os.path.exists("hang"):
    print(sum(range(10**5)), flush=True)
    time.sleep(0.05)
queue.Queue().get()
"""


def test_a_stall_that_is_ended_later_is_saved_and_explained_once(jobs):
    options = ("--stall", "1", "--kill-after", "8", "--on-incident", "echo >> heard")
    job = run_python(jobs, POLLS, *options, env=os.environ | {"SLURM_JOB_ID": "4711"})

    assert status(job) == 124
    [report], [folder] = reports(jobs), (jobs.folder / "hangdoc-reports").iterdir()
    first, _, last = report["outcome"]
    assert outcomes(jobs) == [["reported", "reported", "ended"]]
    assert (
        first["when"] < last["when"]
        and first["seconds_lost"] < 8 <= report["stalled_for"] <= last["seconds_lost"] + 0.1
    )
    assert report["environment"]["job_id"] == "4711"
    assert (job.output.count("\nFix "), job.output.count("It is being ended.")) == (1, 1)
    assert [path.name for path in sorted(folder.iterdir()) if "Ended 1 process" in path.read_text()] == [
        "report.html",
        "report.json",
        "report.md",
    ]
    assert (jobs.folder / "heard").read_text() == "\n"


def test_a_stall_that_passes_and_a_later_hang_are_two_incidents(jobs):
    job = run_python(jobs, POLLS + WORKS_AND_HANGS, "--stall", "1").says("Report:")
    (jobs.folder / "done").touch()
    until(lambda: outcomes(jobs) == [["reported", "went on"]], "the news that it went on")
    (jobs.folder / "hang").touch()

    assert (status(job), outcomes(jobs)) == (124, [["reported", "went on"], ["reported", "ended"]])


@pytest.mark.parametrize(("is_killed", "expected"), [(False, "went on"), (True, "exited")])
def test_a_stalled_job_that_finishes_is_told_from_one_that_another_ends(jobs, is_killed, expected):
    job = run_python(jobs, POLLS, "--stall", "1").says("Report:")
    if is_killed:
        job.terminate()
    else:
        (jobs.folder / "done").touch()

    assert (status(job), outcomes(jobs)) == (-signal.SIGTERM if is_killed else 0, [["reported", expected]])


def test_attach_prints_a_brief_that_says_what_it_did(jobs):
    job = jobs.python(STARVED).says("ready")
    until(lambda: is_blocked(job.pid))
    brief = json.loads(hangdoc(jobs, "attach", job.pid, "--kill", "--stall", "1", "--format", "brief").stdout)

    assert [[each["what"] for each in brief["outcome"]]] == outcomes(jobs) == [["reported", "ended"]]
    assert (brief["verdict"], brief["where"][0]["source"]) == ("hung", "queue.Queue().get()")
    assert (jobs.folder / brief["report"]).is_file()


def stalled(seconds, *part, verdict="stalled"):
    diagnosis = Diagnosis(verdict, stalled_for=seconds, stuck=part or (10,), partial=bool(part))
    return replace(incidents.ring(), diagnosis=diagnosis, redacted=True)


@pytest.fixture
def saved(tmp_path):
    return SavedIncidents(str(tmp_path), None, pytest.fail)


def report(saved, now, incident):
    saved.follow(incident.diagnosis, now)
    saved.save(incident)


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (stalled(60), stalled(660), [["reported"]]),
        (stalled(60), stalled(660, verdict="hung"), [["reported"]]),
        (stalled(60), stalled(70), [["reported", "went on"], ["reported"]]),
        (stalled(60, 11), stalled(660), [["reported"]]),
        (stalled(60, 11), stalled(660, 12), [["reported"], ["reported"]]),
        (stalled(0, verdict="deadlocked"), stalled(0, verdict="deadlocked"), [["reported"]]),
    ],
    ids=["lasts", "turns graver", "moved between", "spreads", "another part", "a ring beside work"],
)
def test_what_counts_as_the_same_stall(jobs, saved, first, later, expected):
    report(saved, 100, first)
    report(saved, 700, later)

    assert outcomes(jobs) == expected
    assert reports(jobs)[-1]["stalled_for"] == later.diagnosis.stalled_for


def test_the_time_lost_ends_with_the_last_progress(jobs, saved):
    report(saved, 100, stalled(60))
    saved.follow(Diagnosis("working", stalled_for=20), 400)

    assert reports(jobs)[0]["outcome"][-1]["seconds_lost"] == pytest.approx(340, abs=10)


def test_a_failed_test_is_named_without_its_secrets(jobs, saved):
    saved.variables = lambda: [("DB_PASSWORD", "correcthorse")]
    report(saved, 100, stalled(60))
    saved.note("failed a test", "test_db.py::test_login[correcthorse]")

    assert outcomes(jobs) == [["reported", "failed a test"]]
    assert "Failed the test test_db.py::test_login[[redacted]]." in api.render(api.load(saved.last.folder), "text")


def test_any_rank_brings_the_shared_incident_up_to_date(jobs, saved, tmp_path):
    other = SavedIncidents(str(tmp_path), None, pytest.fail)
    report(saved, 100, stalled(60))
    other.follow(stalled(60).diagnosis, 5000)
    for rank in (saved, other):
        rank.share(stalled(60), saved.last.folder.name, is_ours=rank is saved)
    other.follow(stalled(660).diagnosis, 5600)
    other.save(stalled(660), ends=True)
    for rank in (saved, other):
        rank.share(stalled(660), saved.last.folder.name, is_ours=rank is other)
    for rank in (other, saved):
        rank.note("ended", "Ended 1 process.")

    assert outcomes(jobs) == [["reported", "reported", "ended"]]


@pytest.mark.parametrize("is_reported_again", [False, True])
def test_an_incident_that_was_removed_comes_back_only_with_a_new_report(jobs, saved, is_reported_again):
    report(saved, 100, stalled(60))
    shutil.rmtree(saved.last.folder)
    if is_reported_again:
        saved.save(stalled(60), ends=True)
    saved.note("ended", "Ended 1 process.")

    assert outcomes(jobs) == ([["reported", "reported", "ended"]] if is_reported_again else [])


def test_an_update_that_fails_costs_nothing_that_was_saved(jobs, tmp_path, monkeypatch):
    complaints = []
    report(saved := SavedIncidents(str(tmp_path), None, complaints.append), 100, stalled(60))

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    saved.note("ended", "Ended 1 process.")

    assert (outcomes(jobs), len(list(saved.last.folder.iterdir()))) == ([["reported"]], 3)
    assert "No space left" in complaints[0]


def test_an_update_for_another_user_follows_no_link(tmp_path):
    owner, incident = (os.getuid(), os.getgid()), stalled(60)
    folder = store.save(incident, tmp_path / "out", owner)
    folder.rename(moved := tmp_path / "moved")
    folder.symlink_to(moved)

    with pytest.raises(api.HangdocError, match="cannot write"):
        store.update(stalled(660), folder, owner)
    assert api.load(moved) == incident
