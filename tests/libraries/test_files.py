"""The libraries' files, and the users' bystander files that share their rules."""

import subprocess
import sys

import pytest

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue, check
from hangdoc.diagnose.threads.job import Job
from hangdoc.formats.yaml_file import YamlFile
from hangdoc.libraries.hidden_waits import pools, timeout_variable
from hangdoc.libraries.known import FOLDER, libraries, library_named
from hangdoc.model.errors import HangdocError
from tests.diagnose.snapshots import process, snapshot, thread
from tests.support.jobs import ROOT

FORMAT_1 = ROOT / "tests/fixtures/bystanders-format-1.yaml"


def test_every_file_is_valid_and_its_bystanders_match_their_examples():
    checked = [entry.state.id for path in FOLDER.glob("*.yaml") for entry in check(YamlFile(path))]

    assert sorted(checked) == sorted({entry.state.id for entry in Catalogue().bystanders})


def test_every_rule_asks_for_something_that_its_use_can_match():
    for library in libraries():
        for rule in (rule for rules in library.roles.values() for rule in rules):
            assert rule.frame_patterns() or rule.name or rule.program, library.library
    for pool in pools().values():
        for rule in (*pool.waits, pool.work):
            assert rule.frame_patterns(), pool.name
            assert (rule.name, rule.program, rule.wait, rule.timed) == (None, None, (), None), pool.name


def test_what_is_looked_up_by_package_is_in_that_packages_file():
    families = {signature.family for signature, _ in Catalogue()}
    for library in filter(lambda each: each.ways_round, libraries()):
        assert library_named(library.library) is library
        assert families.issuperset(library.ways_round)
    for pool in pools().values():
        for place, variable in pool.timeouts.items():
            file, function = place.split(":")
            assert timeout_variable(f"/venv/site-packages/{file}", function) == variable


def test_a_capture_parses_only_the_files_of_the_packages_on_a_stack():
    source = """if True:
        import os, sys
        sys.addaudithook(lambda e, a: e == "open" and str(a[0]).endswith(".yaml") and print(os.path.basename(a[0])))
        from hangdoc.capture.process import timeout_variable
        for file in ("/job/train.py", "/venv/site-packages/unheard_of/a.py", "/venv/site-packages/joblib/parallel.py"):
            timeout_variable(file, "run")
    """

    assert subprocess.check_output([sys.executable, "-c", source], text=True).split() == ["joblib.yaml"]


def test_joblibs_work_inside_a_dask_task_is_dasks():
    working = thread(10, "running", *pools()["joblib"].examples["works"], *pools()["dask"].examples["works"])

    assert Job(snapshot(process(working))).nodes[0].works_for == "dask"


def test_pytorchs_hang_in_the_home_of_a_user_named_ray_goes_to_pytorchs_tracker():
    waiting = thread(10, "lock", "/home/ray/lib/site-packages/torch/futures/__init__.py:wait", "./job.py:main")

    assert diagnose(snapshot(process(waiting))).tracker == "pytorch/pytorch"


def test_a_bystander_file_of_format_1_still_opens():
    entries = Catalogue([FORMAT_1]).bystanders
    frames = ("threading.py:wait", "queue.py:get", "beacon/client.py:pulse", "beacon/client.py:run")
    threads = (thread(10, "lock", *frames), thread(11, "lock", *frames, timed=True))
    untimed, timed = Job(snapshot(process(*threads)), entries).nodes

    assert [(entry.library, entry.state.wakes) for entry in entries if entry.users] == [
        ("beacon", wakes) for wakes in ("its library", "native waits", "nothing", "its clients", "anything")
    ]
    assert [entry.library for entry in entries if entry.state.id == "tqdm-monitor"] == ["beacon"]
    assert (untimed.listed, timed.listed.state.idle) == (None, "waits to send a pulse")


def test_a_users_file_cannot_give_roles(tmp_path):
    (tmp_path / "beacon.yaml").write_text(FORMAT_1.read_text() + "roles: {runtime: [{name: beacon}]}\n")

    with pytest.raises(HangdocError, match="roles: no such field"):
        Catalogue([tmp_path])
