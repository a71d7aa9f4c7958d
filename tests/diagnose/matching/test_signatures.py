import os
import re
import sys
from pathlib import Path

import pytest

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching import example
from hangdoc.diagnose.matching.catalogue import Catalogue, check
from hangdoc.formats.yaml_file import YamlFile
from hangdoc.model.errors import HangdocError
from tests.diagnose.snapshots import process, snapshot, thread
from tests.support.jobs import ROOT
from tests.support.watching import hangdoc, reports, run_python, status

FAMILIES = """teardown shutdown-join fork-unsafe dead-worker lock-cycle gil-deadlock pipe-full pool-starvation
queue-stall loader-stall collective-stall rendezvous gpu-stall spin-wait file-lock io-stall
subprocess-stall async-stall overdue-step"""
BUILT_IN = Catalogue().entries
MINE = """\
format: 1
id: feature-store
family: queue-stall
summary: '{reader} waits for the feature store.'
remedy: Restart it.
threads:
  - name: reader
    frames: ':fetch_features$'
blame: [reader]
example:
  threads:
    - frames: ['./store.py:4:fetch_features']
"""


def test_every_family_has_a_signature():
    assert {entry.signature.family for entry in BUILT_IN.values()} == set(FAMILIES.split())


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_signature_is_the_first_finding_for_its_example(name):
    path = BUILT_IN[name].path
    signature = check(YamlFile(path))

    assert (path.parent.name, path.stem) == (signature.family, name)
    assert diagnose(example.snapshot(signature.example)).findings[0].id == name


@pytest.mark.parametrize(
    "frame",
    [
        "libtf.so!tensorflow::KernelAndDeviceFunc::Run()",
        "tensorflow/python/eager/execute.py:quick_execute",
        "libtf.so!Eigen::ThreadPoolTempl<E>::WorkerLoop(int)",
        "libiomp5.so!__kmp_fork_barrier",
        "multiprocessing/popen_fork.py:_launch",
    ],
)
def test_frames_that_a_healthy_job_has_too_are_no_cause(frame):
    findings = diagnose(snapshot(process(thread(10, "futex", frame, "./job.py:3:train")))).findings
    assert [finding.id for finding in findings] == ["unexplained"]


@pytest.mark.parametrize("name", ["Py_FinalizeEx", "_Py_Finalize.constprop.0", "atexit_callfuncs.lto_priv.0.cold"])
def test_a_compilers_suffix_hides_no_frame(name):
    exiting = process(thread(10, "lock", "threading.py:wait", "./job.py:3:flush", f"python!{name}"))

    assert diagnose(snapshot(exiting)).findings[0].id == "atexit-handler"


@pytest.mark.parametrize("where", ["option", "configuration folder"])
def test_a_users_signature_names_their_hang(jobs, where):
    folder = Path(os.environ["XDG_CONFIG_HOME"], "hangdoc/signatures") if where != "option" else jobs.folder / "mine"
    folder.mkdir(parents=True)
    (folder / "store.yaml").write_text(MINE)
    options = ["--signatures", folder] * (where == "option")
    source = "import threading\ndef fetch_features():\n    threading.Event().wait()\nfetch_features()"

    assert status(run_python(jobs, source, "--stall", "1", *options)) == 124
    assert reports(jobs)[0]["findings"][0]["summary"] == "fetch_features() at job.py:3 waits for the feature store."
    assert "feature-store" in hangdoc(jobs, "signatures", "list", *options).stdout
    assert hangdoc(jobs, "signatures", "show", "feature-store", *options).stdout.endswith(MINE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", ":1: format: this hangdoc reads format 1, not 2"),
        ("remedy: Restart it.\n", "", ":1: remedy: is missing"),
        ("    frames: ':", "    frame: ':", ":8: threads[0].frame: no such field"),
        ("':fetch_features$'", "'(fetch'", ":8: threads[0].frames: not a valid regular expression"),
        ("':fetch_features$'", "'((a{99}){99}){99}'", ":8: threads[0].frames: its counted repeats"),
        ("  - name: reader\n", "  - name: reader\n    wait: [napping]\n", ":8: threads[0].wait[0]: invalid enum value"),
        ("[reader]", "[writer]", ":9: blame[0]: nothing is named writer"),
        ("{reader}", "{raeder}", ":4: summary: nothing is named raeder"),
        ("4:fetch_features", "4:other", ":10: example: the signature does not match its own example"),
        ("Restart it.", "!!python/object/apply:os.getpid []", ":5: not valid YAML"),
        ("Restart it.", "[" * 50 + "]" * 50, ":5: nested deeper than the limit of 16"),
        ("Restart it.", "&a x\nlinks: [*a]", ":6: aliases (*a) are not allowed"),
        ("Restart it.", "x" * 300_000, " is larger than the limit of 256 KiB"),
        ("Restart it.", "\0", ":5: not text"),
        (MINE, "", ":1: a signature is a mapping"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_names_the_path_the_line_and_the_field(tmp_path, old, new, message):
    path = tmp_path / "mine.yaml"
    path.write_text(MINE.replace(old, new))

    with pytest.raises(HangdocError, match=re.escape(f"{path}{message}")):
        Catalogue([path])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_opens(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_text(MINE, encoding=encoding, newline="\r\n")

    assert "feature-store" in Catalogue([tmp_path]).entries


def test_a_fault_stops_run_before_the_job_starts(jobs):
    path = jobs.script(MINE.replace("format: 1", "format: one"), "mine.yaml")
    done = hangdoc(jobs, "run", "--signatures", path, "--", sys.executable, "-c", "print('started')")

    assert (done.returncode, done.stdout) == (125, "")
    assert hangdoc(jobs, "signatures", "check", path).returncode == 1
    assert hangdoc(jobs, "signatures", "check").returncode == 0


def test_a_pattern_that_backtracks_without_end_is_cut_off(tmp_path):
    (tmp_path / "mine.yaml").write_text(MINE.replace("':fetch_features$'", "':fetch_features$|:(a|aa)+$'"))
    diagnosis = diagnose(snapshot(process(thread(10, "lock", f"./job.py:3:{'a' * 200}b"))), Catalogue([tmp_path]))

    assert diagnosis.verdict == "hung"
    assert diagnosis.notes == ("Signature feature-store was cut off: a pattern took over 0.25 s.",)


def test_a_signature_can_raise_idle_to_stalled_and_no_further():
    polling = process(thread(10, "sleep", "filelock/_api.py:acquire", "./job.py:3:load", timed=True))

    assert diagnose(snapshot(polling)).verdict == "stalled"
    assert diagnose(snapshot(polling, observed=10)).verdict == "idle"


@pytest.mark.parametrize("page", ["docs/signatures.md", "CONTRIBUTING.md"])
def test_the_signature_in_the_docs_is_valid(tmp_path, page):
    [text] = re.findall(r"```yaml\n( *format: 1.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    (tmp_path / "documented.yaml").write_text(text)

    assert check(YamlFile(tmp_path / "documented.yaml")).summary


def test_a_file_of_format_1_still_opens():
    signature = check(YamlFile(ROOT / "tests/fixtures/signature-format-1.yaml"))

    assert (signature.priority, signature.threads[1].held_by, signature.history.kind) == (60, "holder", "fork")
