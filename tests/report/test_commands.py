"""`analyze`, `report` and `gdb-script`, and the API on a live job."""

import gzip
import json
import os
import shutil
import subprocess
import sys

import pytest

from hangdoc import api
from hangdoc.cli.main import main
from tests.report import incidents
from tests.support.jobs import HANGDOC, ROOT, until
from tests.support.pythons import require

LOGS, PASTES = ROOT / "tests/fixtures/logs", ROOT / "tests/fixtures/pastes"
LOCKED = """
    import threading
    lock = threading.Lock()
    with lock:
        print("ready", flush=True)
        with lock:
            pass
"""


@pytest.fixture
def hangdoc(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        return "".join(capsys.readouterr())

    return run


def test_analyze_gives_every_event_of_a_log_its_cause(hangdoc, tmp_path):
    lines = (f"MemoryError: Unable to allocate {size}.00 GiB for an array\n" for size in range(1, 6))
    (tmp_path / "job.log").write_text(("step\n" * 1100).join([*lines, (LOGS / "tf222_fragmented.log").read_text()]))
    text = hangdoc("analyze", "job.log")
    assert text.startswith("UNKNOWN  6 memory failures")
    assert text.count("\nCause ") == text.count("\nFix ") == 6
    assert "cause: fragmented" in text


@pytest.mark.parametrize("content", [b"", b"Dear diary\n", bytes(range(256)), b'{"format": "csv"}\n{"loss": 1}\n'])
def test_analyze_says_when_there_is_nothing(hangdoc, tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert "no memory failure found" in hangdoc("analyze", "file")


def test_analyze_passes_on_what_the_reader_missed(hangdoc, tmp_path):
    (tmp_path / "job.gz").write_bytes(gzip.compress((LOGS / "tf21_keras.log").read_bytes())[:-200])
    assert "Missing: job.gz is cut off" in hangdoc("analyze", "job.gz")


@pytest.mark.parametrize(
    ("file", "expected"),
    [(PASTES / "gdb_all_threads.txt", "lock-cycle"), (incidents.SAVED / "report.json", "lock-cycle")],
)
def test_analyze_reads_standard_input(file, expected):
    done = subprocess.run([HANGDOC, "analyze", "--format=json", "-"], input=file.read_bytes(), capture_output=True)
    assert json.loads(done.stdout)["findings"][0]["family"] == expected


def test_an_incident_pasted_into_an_issue_is_read(hangdoc, tmp_path):
    (tmp_path / "issue.md").write_text(f"It hangs:\n```json\n{(incidents.SAVED / 'report.json').read_text()}```\nHelp!")
    assert hangdoc("analyze", "issue.md").startswith("DEADLOCKED")


def test_a_stack_in_the_middle_of_a_long_log_is_found(tmp_path):
    filler = "epoch 1 loss 0.25\n" * 600_000
    (tmp_path / "job.log").write_text(filler + (PASTES / "faulthandler.txt").read_text() + filler)
    assert (
        api.analyze(tmp_path / "job.log").snapshot.processes
        == api.analyze(PASTES / "faulthandler.txt").snapshot.processes
    )


def test_several_pastes_and_logs_make_one_snapshot():
    snapshot = api.analyze(PASTES / "ctrl_c.txt", PASTES / "ipython.txt", LOGS / "tf222_fragmented.log").snapshot
    assert len({process.pid for process in snapshot.processes}) == 2
    assert all(process.threads[0].tid == process.pid for process in snapshot.processes)
    assert snapshot.oom[-1].source == "tf222_fragmented.log"


def test_the_incidents_of_several_machines_are_diagnosed_together(hangdoc, tmp_path):
    parts = [
        api.save(incidents.diagnosed(process), tmp_path / "out") for process in incidents.ranks().snapshot.processes
    ]
    assert "rank 2 is in `evaluate`" in hangdoc("analyze", *parts)
    assert "holds 3 incidents" in hangdoc("analyze", "out", status=1)


def test_a_saved_incident_meets_todays_signatures(hangdoc, tmp_path):
    (tmp_path / "ours.yaml").write_text(
        "{format: 1, id: ours, family: lock-cycle, priority: 99, summary: Ours again., remedy: Ask Kim.,"
        " threads: [{frames: ':save_checkpoint$'}], example: {threads: [{frames: ['./t.py:1:save_checkpoint']}]}}"
    )
    assert "Ours again." in hangdoc("analyze", "--signatures", "ours.yaml", incidents.SAVED)


def test_analyze_names_what_it_cannot_read(hangdoc):
    assert "No such file" in hangdoc("analyze", "absent.log", status=1)
    assert "holds no report.json" in hangdoc("analyze", ".", status=1)
    assert "is a program" in hangdoc("analyze", sys.executable, status=1)


def test_analyze_diagnoses_a_core(jobs):
    gcore = require(shutil.which("gcore"), "gdb")
    job = jobs.python(
        """
        import ctypes, threading
        libc = ctypes.CDLL(None)
        libc.prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY
        mutex = ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        print("ready", flush=True)
        libc.pthread_mutex_lock(mutex)
        """
    ).says("ready")
    until(lambda: api.capture(job.pid, observe=0).snapshot.processes[0].threads[0].wait.kind == "mutex")
    subprocess.run([gcore, "-o", jobs.folder / "core", str(job.pid)], check=True, capture_output=True)
    diagnosis = api.analyze(jobs.folder / f"core.{job.pid}").diagnosis
    assert (diagnosis.verdict, diagnosis.findings[0].id) == ("unknown", "taken-twice")
    assert diagnosis.findings[0].culprits[0].line == 8


def test_report_prints_the_newest_or_the_one_named(hangdoc, tmp_path):
    assert "there is no incident" in hangdoc("report", status=1)
    out = tmp_path / "hangdoc-reports"
    newest = api.save(
        incidents.diagnosed(*incidents.ranks().snapshot.processes, taken="2027-01-01T00:00:00"), out / "1000"
    )
    older = api.save(incidents.ring(), out)
    shutil.copytree(older, out / ".draft-1")
    assert "collective" in hangdoc("report") and "collective" in hangdoc("report", "--out", newest.parent)
    for name in (older, older.name, incidents.ring().diagnosis.fingerprint):
        assert "# Deadlock" in hangdoc("report", name)
    assert "on elm" in hangdoc("report", "--no-redact") and "on elm" not in hangdoc("report")
    assert ".draft" not in hangdoc("report", "--list")


def test_gdb_script_names_the_file(hangdoc):
    assert os.path.samefile(hangdoc("gdb-script").strip(), ROOT / "gdb_scripts/hangdoc_gdb.py")


def test_attach_redacts_what_it_prints_unless_told_not_to(hangdoc, jobs):
    job = jobs.start(sys.executable, jobs.script(LOCKED), "--pw", "hunter2!").says("ready")
    for flags, shown in (((), False), (("--no-redact",), True)):
        done = subprocess.run([HANGDOC, "attach", "--stall=0", *flags, str(job.pid)], capture_output=True, text=True)
        assert ("hunter2!" in done.stdout) == shown and "job.py" in done.stdout


def test_the_apis_documented_example(jobs, tmp_path, monkeypatch):
    job = jobs.python(LOCKED).says("ready")
    monkeypatch.chdir(tmp_path)
    example = (ROOT / "docs/api.md").read_text().partition("```python\n")[2].partition("```")[0]
    space = {"pid": job.pid}
    exec(example, space)
    assert space["incident"].diagnosis.verdict == "deadlocked"
    assert space["again"] == space["incident"].diagnosis
    assert job.poll() is None
