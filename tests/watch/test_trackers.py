"""Real experiment trackers, each in a network of its own, neither hide a hang nor get a healthy job ended."""

import sys
from pathlib import Path

import pytest

from tests.support.frameworks import OFFLINE
from tests.support.jobs import HANGDOC, PROGRAMS, until
from tests.support.watching import environment_with, reports, status

pytestmark = pytest.mark.heavy
FOLDER = PROGRAMS / "trackers"
TRACKERS = ["wandb", "mlflow", "tensorboardx", "comet", "neptune", "clearml"]
TRACKERS += ["aim", "dvclive", "codecarbon", "opentelemetry", "sentry"]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    (packages,) = Path(environment_with("trackers")).parents[1].glob("lib/*/site-packages")
    monkeypatch.setenv("TRACKERS", str(packages))
    monkeypatch.setenv("QUIET_SECONDS", "20")


def run_offline(jobs, *command):
    return jobs.start(*OFFLINE, HANGDOC, "run", "--stall", "3", "--grace", "1", "--", *command)


def train(jobs, framework, mode):
    interpreter = environment_with("torch") if framework == "torch" else sys.executable
    return run_offline(jobs, interpreter, FOLDER / "train.py", framework, mode)


@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_tracker_hides_no_hang(jobs, tracker):
    job = run_offline(jobs, environment_with("trackers"), FOLDER / "beside_a_tracker.py", tracker, "hang")

    if tracker == "neptune":  # Its threads are seen to reach the pool's futures, which makes them wakers.
        until(lambda: reports(jobs), "a report")
    else:
        assert status(job) == 124, job.output
    assert reports(jobs)[-1]["findings"][0]["family"] == "pool-starvation"


@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_job_with_a_tracker_is_spared_while_it_waits(jobs, tracker, monkeypatch):
    monkeypatch.setenv("QUIET_SECONDS", "12")
    job = run_offline(jobs, environment_with("trackers"), FOLDER / "beside_a_tracker.py", tracker, "finish")

    assert status(job) == 0, job.output
    assert "finished" in job.output


@pytest.mark.parametrize("framework", ["keras", "torch"])
def test_training_with_three_trackers_runs_to_its_end(jobs, framework):
    job = train(jobs, framework, "finish")

    assert status(job) == 0, job.output
    assert "finished" in job.output
    assert all(any((jobs.folder / folder).iterdir()) for folder in ("wandb", "mlruns", "runs"))


@pytest.mark.parametrize("framework", ["keras", "torch"])
def test_training_with_three_trackers_is_ended_when_its_loader_dies(jobs, framework):
    job = train(jobs, framework, "hang")

    assert status(job) == 124, job.output
    report = reports(jobs)[-1]
    first = report["findings"][0]
    assert (report["verdict"], first["family"], first["culprits"][0]["function"]) == ("hung", "dead-worker", "load")
    assert {"wandb", "mlflow"} <= {
        each["reason"].partition("'s")[0].removeprefix("is ") for each in report["bystanders"]
    }
