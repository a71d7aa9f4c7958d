"""`--record` on live jobs, and what `analyze` makes of a recording that is cut, damaged or too large."""

import gzip
import os
import random
import signal
import stat
import sys

import pytest

from hangdoc import api
from hangdoc.capture.environment.survey import Survey
from hangdoc.model.errors import HangdocError
from hangdoc.watch.recording import entries, file, replay
from hangdoc.watch.recording.writer import Recorder
from tests.support.jobs import ROOT, until
from tests.support.watching import DEADLOCK, STARVED, UNTIL_TOLD, hangdoc, named, reports, run_python, status
from tests.watch.recording.fixtures import pack

SOUND = ROOT / "tests/fixtures/recording-format-1.gz"


def actions(incident):
    assert not any(decision.recorded for decision in incident.decisions)
    return [(decision.verdict, decision.action) for decision in incident.decisions]


@pytest.mark.parametrize("command", ["run", "attach", "watch"])
def test_each_command_records_and_the_replay_gives_the_live_report(jobs, command):
    if command == "run":
        status(run_python(jobs, DEADLOCK, "--record", "looks"))
    else:
        hangdoc(jobs, command, jobs.python(DEADLOCK).says("ready").pid, "--kill", "--record", "looks")
    [live], replayed = reports(jobs), api.analyze(jobs.folder / "looks")

    assert actions(replayed)[-3:] == [("deadlocked", kind) for kind in ("look again", "report", "end job")]
    assert (replayed.diagnosis.fingerprint, list(replayed.diagnosis.ring)) == (live["fingerprint"], live["ring"])
    assert replayed.environment.python == live["environment"]["python"]
    assert not any("recording" in gap for gap in replayed.snapshot.gaps)
    assert stat.S_IMODE((jobs.folder / "looks").stat().st_mode) == 0o600


def test_analyze_prints_the_verdict_and_the_action_over_time(jobs):
    table, report = hangdoc(jobs, "analyze", SOUND).stdout.split("\n\n")[:2]

    assert [line.split()[2:4] for line in table.splitlines()[-3:]] == [
        ["deadlocked", "look"],
        ["deadlocked", "report"],
        ["deadlocked", "end"],
    ]
    assert report.startswith("DEADLOCKED")


def test_a_replay_says_where_the_live_run_decided_otherwise(tmp_path):
    text = gzip.decompress(SOUND.read_bytes()).replace(b'"kill":true', b'"kill":false')
    pack(text, tmp_path / "changed")

    assert "THE LIVE RUN DIFFERED: deadlocked, end job" in api.render(api.analyze(tmp_path / "changed"), "text")


def test_a_job_that_finishes_gets_a_whole_recording(jobs):
    assert status(run_python(jobs, "import time; time.sleep(2)", "--record", "looks")) == 0

    replayed = api.analyze(jobs.folder / "looks")
    assert (actions(replayed)[-1], replayed.snapshot.status, replayed.snapshot.gaps) == (("exited", "wait"), 0, ())


@pytest.mark.parametrize(("words", "kept"), [([], False), (["--no-redact"], True)])
def test_a_recording_is_redacted_like_a_report(jobs, words, kept):
    source = """
        import os, sys, threading
        print("logging in with", os.environ["SERVICE_TOKEN"], sys.argv[2], "and password=in-the-log", flush=True)
        threading.Thread(target=threading.Event().wait, name=os.environ["SERVICE_TOKEN"], daemon=True).start()
        threading.Thread(target=exec, args=("raise MemoryError(%r)" % sys.argv[2],)).start()
        threading.Event().wait()
    """
    command = ["--", sys.executable, jobs.script(source), "--api-key", "in-an-argument"]
    variables = os.environ | {"SERVICE_TOKEN": "in-a-variable"}
    assert hangdoc(jobs, "run", "--stall", "1", "--record", "looks", *words, *command, env=variables).returncode == 124

    text = gzip.decompress((jobs.folder / "looks").read_bytes()).decode()
    assert [secret in text for secret in ("in-a-variable", "in-an-argument", "in-the-log")] == [kept] * 3
    assert actions(api.analyze(jobs.folder / "looks"))[-1] == ("hung", "end job")


def test_it_is_readable_up_to_the_cut_if_hangdoc_was_killed(jobs):
    job = run_python(jobs, STARVED, "--stall", "1", "--no-kill", "--record", "looks").says("Report:")
    until(lambda: any(getattr(entry, "environment", None) for entry in replay.read(str(jobs.folder / "looks"))))
    os.kill(named(job, "hangdoc-watcher").pid, signal.SIGKILL)
    replayed = api.analyze(jobs.folder / "looks")

    assert ("hung", "report") in actions(replayed)
    assert "The recording is cut off" in replayed.snapshot.gaps[-1]


def test_a_cut_at_any_byte_gives_the_start_of_the_same_decisions_or_a_message(tmp_path):
    data, whole, longest = SOUND.read_bytes(), actions(api.analyze(SOUND)), 0
    for size in range(30, len(data) - 60, 97):
        (tmp_path / "cut").write_bytes(data[:size])
        try:
            replayed = api.analyze(tmp_path / "cut")
        except HangdocError as error:
            assert "is cut off or damaged before its first look" in str(error)
            assert not longest
        else:
            longest = len(replayed.decisions)
            assert actions(replayed) == whole[:longest]
            assert "cut off" in replayed.snapshot.gaps[-1]

    assert longest >= len(whole) - 1


def test_a_changed_byte_never_passes_for_a_sound_recording(tmp_path):
    data, sound, chance, refused = SOUND.read_bytes(), api.analyze(SOUND), random.Random(1), 0
    for offset in chance.sample(range(30, len(data)), 150):
        (tmp_path / "bad").write_bytes(data[:offset] + bytes([data[offset] ^ 0x10]) + data[offset + 1 :])
        try:
            replayed = api.analyze(tmp_path / "bad")
        except HangdocError as error:
            assert "damaged" in str(error)
            refused += 1
        else:
            # A gzip header has bytes that mean nothing.
            assert replayed == sound or "damaged" in replayed.snapshot.gaps[-1]

    assert refused > 120


def test_a_later_format_an_unpacked_copy_and_company_each_get_a_message(jobs):
    text = gzip.decompress(SOUND.read_bytes())
    (jobs.folder / "unpacked").write_bytes(text)
    pack(text.replace(b'"format":1', b'"format":2'), jobs.folder / "later")
    errors = [hangdoc(jobs, "analyze", *paths).stderr for paths in (["later"], ["unpacked"], [SOUND, "unpacked"])]

    assert "of format 2, and this hangdoc reads 1; upgrade hangdoc" in errors[0]
    assert "name the file that hangdoc saved" in errors[1]
    assert "is replayed by itself" in errors[2]


def test_it_stops_at_its_limit_and_says_so(tmp_path, monkeypatch):
    limit, path, said = SOUND.stat().st_size, str(tmp_path / "looks"), []
    monkeypatch.setattr(entries, "LARGEST", limit)
    recorder = Recorder(file.create(path), path, False, said.append)
    for entry in list(replay.read(str(SOUND)))[:-1]:
        recorder.write(entry, Survey())
    recorder.close()

    assert os.path.getsize(path) <= limit
    assert ["ends here: it reached its limit of" in words for words in said] == [True]
    assert api.analyze(path).snapshot.gaps[-1].startswith("The recording ends early: it reached its limit")


def test_it_replaces_only_an_earlier_recording_that_nobody_is_writing(jobs):
    (jobs.folder / "looks").write_bytes(SOUND.read_bytes())
    first = run_python(jobs, UNTIL_TOLD, "--record", "looks").says("ready")
    refusals = [hangdoc(jobs, "run", "--record", path, "--", "true") for path in ("looks", "job.py", "no/where")]
    (jobs.folder / "done").touch()

    assert status(first) == 0
    assert [(each.returncode, each.stderr.split(": ")[-1].strip()) for each in refusals] == [
        (125, "another hangdoc is recording there; give each its own file"),
        (125, "it holds something other than a recording; name another file"),
        (125, "No such file or directory"),
    ]
    assert (jobs.folder / "job.py").read_text() == UNTIL_TOLD
    assert b"deadlocked" not in gzip.decompress((jobs.folder / "looks").read_bytes())


def test_the_daemon_records_only_one_named_job(jobs):
    pids = [jobs.python(UNTIL_TOLD).pid for _ in range(2)]

    assert "need exactly one PID" in hangdoc(jobs, "watch", *pids, "--record", "looks").stderr
