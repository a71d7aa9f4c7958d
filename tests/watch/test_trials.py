"""Hangs and healthy look-alikes from public reports, each under `hangdoc run`."""

import sys

import pytest

from hangdoc.linux import procfs
from tests.support.jobs import PROGRAMS
from tests.support.watching import environment_with, reports, run, status

try:
    import tomllib
except ImportError:
    import tomli as tomllib

TRIALS = PROGRAMS / "trials"
CASES = tomllib.loads((TRIALS / "cases.toml").read_text())
OPTIONS = {"deadlocked": ["--stall", "1h"], "hung": ["--stall", "2"], "stalled": ["--stall", "2", "--kill-after", "3"]}
VERDICTS = {"deadlocked": {"deadlocked"}, "hung": {"hung", "deadlocked"}, "stalled": {"stalled"}}


def cases(healthy):
    return [
        pytest.param(name, case, id=name, marks=[pytest.mark.heavy] * (case.get("python") == "torch"))
        for name, case in CASES.items()
        if (case["expect"] == "survives") == healthy
    ]


def command(name, case):
    return [environment_with("torch") if case.get("python") == "torch" else sys.executable, TRIALS / f"{name}.py"]


@pytest.fixture(autouse=True)
def quiet_for_four_stalls(monkeypatch):
    monkeypatch.setenv("QUIET_SECONDS", "8")


@pytest.mark.parametrize(("name", "case"), cases(healthy=False))
def test_a_hang_is_named_and_ended(jobs, name, case):
    if case.get("outside"):
        jobs.start(*command(name, case), "outside")
    job = run(jobs, *OPTIONS[case["expect"]], "--", *command(name, case))

    assert status(job) == 124, job.output
    report = reports(jobs)[-1]
    first = report["findings"][0]
    assert report["verdict"] in VERDICTS[case["expect"]]
    assert first["family"] in case["family"]
    assert "blame" not in case or {culprit["function"] for culprit in first["culprits"]} & set(case["blame"])
    assert any(event["severity"] == "error" for event in report["oom"]) == case.get("oom", False)
    assert not [process for process in report["processes"] if (stat := procfs.stat(process["pid"])) and not stat.ended]


@pytest.mark.parametrize(("name", "case"), cases(healthy=True))
def test_a_healthy_job_is_left_alone(jobs, name, case):
    if case.get("outside"):
        jobs.start(*command(name, case), "outside")
    job = run(jobs, "--stall", "2", *["--kill-after", "4"] * case.get("busy", False), "--", *command(name, case))

    assert status(job) == 0, job.output
    allowed = set() if case.get("busy") else {"stalled"}
    assert {report["verdict"] for report in reports(jobs)} <= allowed


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "case"), [pytest.param(*each.values, id=each.id) for each in cases(healthy=False)])
def test_the_remedy_ends_the_hang(jobs, name, case):
    if case.get("outside"):
        jobs.start(*command(name, case), "outside", "fixed")
    job = jobs.start(*command(name, case), "fixed")

    assert status(job) in (0, 1)
    assert "HANGING" not in job.output
