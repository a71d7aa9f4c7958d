"""Real pools, clusters, notebooks and launchers: a hang in a worker gets its line, and a slow worker is spared."""

import os
import sys

import pytest

from tests.support import frameworks
from tests.support.jobs import until
from tests.support.watching import reports, status

pytestmark = pytest.mark.heavy
PATIENCE = 400


@pytest.mark.parametrize("name", frameworks.COMMANDS)
def test_a_hang_in_a_worker_is_ended_and_gets_its_line(jobs, name):
    job = frameworks.start_case(jobs, name, True)

    assert status(job, PATIENCE) == 124, job.output
    first = reports(jobs)[-1]["findings"][0]
    culprit = first["culprits"][0]
    assert (first["id"], culprit["function"], culprit["line"]) == ("taken-twice", "save", frameworks.LINE_OF_THE_HANG)


@pytest.mark.parametrize("name", frameworks.COMMANDS)
def test_slow_tasks_and_starts_rests_and_replaced_workers_outlive_kill_after(jobs, name):
    job = frameworks.start_case(jobs, name, False)

    assert status(job, PATIENCE) == 0, job.output


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("with_dask_losing_its_worker.py killed", "cluster-has-no-workers"),
        ("with_dask_losing_its_worker.py retired", "cluster-has-no-workers"),
        ("with_ray_train_barrier.py ray", "ray-train-rank-missing"),
        ("with_ray_train_barrier.py torch", "ranks-disagree"),
    ],
)
def test_a_wait_for_a_worker_that_will_never_come_gets_its_cause_and_line(jobs, command, cause):
    job = frameworks.start(jobs, f"python {command}", True, "--kill-after", "7")
    line = frameworks.line_of_the_hang(command.split()[0])

    assert status(job, PATIENCE) == 124, job.output
    first = reports(jobs)[-1]["findings"][0]
    assert (first["id"], first["culprits"][0]["line"]) == (cause, line)


@pytest.mark.parametrize(
    "command", ["with_dask_losing_its_worker.py", "with_ray_train_barrier.py ray", "with_ray_train_barrier.py torch"]
)
def test_a_worker_that_comes_late_outlives_kill_after(jobs, command):
    job = frameworks.start(jobs, f"python {command}", False, "--kill-after", "7")

    assert status(job, PATIENCE) == 0, job.output


def test_a_deadlocked_worker_is_reported_but_left_to_the_jobs_own_timeout(jobs):
    job = frameworks.start(jobs, "python with_joblib_timeout.py", False)

    assert status(job, PATIENCE) == 0, job.output
    assert {each["findings"][0]["id"] for each in reports(jobs)} == {"taken-twice"}


def start_kernel(jobs, first_cell):
    command = [*map(frameworks.program, ("python", "with_kernel.py")), first_cell]
    return frameworks.start(jobs, command, True, "--kill-after", "4")


def test_an_interactive_kernel_is_reported_with_its_cell_and_is_not_ended(jobs):
    job = start_kernel(jobs, "import work")
    report = until(lambda: reports(jobs), "a report")[0]
    job.says("Report:")
    (jobs.folder / "done").touch()

    assert status(job, PATIENCE) == 0, job.output
    assert "the kernel lives" in job.output
    assert (report["verdict"], report["interactive"]) == ("deadlocked", True)
    assert "Cell    In[2], line 2" in job.output


def test_a_kernel_that_has_called_guard_is_ended(jobs):
    job = jobs.start(
        *frameworks.OFFLINE,
        sys.executable,
        frameworks.program("with_kernel.py"),
        "import hangdoc, work; hangdoc.guard(stall=3, kill=True, out='reports')",
        env=os.environ | {"FAULT": "hang", "PYTHONPATH": str(frameworks.FOLDER), "HOME": str(jobs.folder)},
    )

    assert status(job, PATIENCE) == 0, job.output
    assert "the kernel has gone" in job.output
    assert reports(jobs)[-1]["verdict"] == "deadlocked"
