"""What a report leads with, for real jobs whose cause is not where the main thread waits."""

import subprocess
import sys

import pytest

from tests.support.jobs import PATIENCE, PROGRAMS
from tests.support.pythons import VERSIONS, python
from tests.support.watching import reports, run, status

PROGRAM = PROGRAMS / "causes.py"
NO_ROOM = "OSError (No space left on device) in produce()"
CAUSES = {
    "future_dropped": ("error-swallowed", "matched", "produce", NO_ROOM),
    "future_of_a_process": ("error-before-stall", "suspected", "produce", NO_ROOM),
    "future_elsewhere": ("error-before-stall", "suspected", "produce", "no tie was seen"),
    "held_up": ("executor-task", "matched", "<lambda>", "OSError (No space left on device) was raised in produce()"),
    "error_logged": ("error-before-stall", "suspected", "produce", "printed a traceback of OSError"),
    "item_dropped": ("item-not-pickled", "matched", "__getstate__", "pickling it raised ZeroDivisionError"),
    "producer_stuck": ("no-producer", "suspected", "download", "which waits on a socket"),
    "two_stages": ("fifo-is-silent", "suspected", "read_log", "That holds up two_stages()"),
    "other_pool": ("no-consumer", "matched", "fill", "That holds up gather()"),
    "logging_ring": ("ring-through-library", "proved", "update", "needs the lock of logging's StreamHandler"),
    "during_import": ("import-waits", "matched", "build", "the import lock of module tables"),
    "futures_cancelled": ("future-not-served", "suspected", "futures_cancelled", "no pool is running a task"),
    "pipe_kept_open": ("pipe-kept-open", "suspected", "pipe_kept_open", "lives on"),
}
ENDS_OF_RANGE = [VERSIONS[0], VERSIONS[-1]]


def report_on(jobs, kind, interpreter=sys.executable, *options):
    run(jobs, "--stall", "1", *options, "--", interpreter, PROGRAM, kind).says("Report:")
    return reports(jobs)[0]


@pytest.mark.parametrize("kind", CAUSES)
def test_the_first_finding_is_the_cause(jobs, kind):
    first = report_on(jobs, kind)["findings"][0]

    assert (first["id"], first["certainty"], first["culprits"][0]["function"]) == CAUSES[kind][:3], first
    assert CAUSES[kind][3] in first["summary"]


@pytest.mark.parametrize("kind", [*CAUSES, "collector"])
def test_the_remedy_lets_the_job_finish(tmp_path, kind):
    assert subprocess.run([sys.executable, PROGRAM, kind, "fixed"], cwd=tmp_path, timeout=PATIENCE).returncode == 0


@pytest.mark.parametrize("version", ENDS_OF_RANGE)
@pytest.mark.parametrize("kind", ["future_kept", "raised_in_the_block"])
def test_a_future_that_is_still_held_needs_no_hook_and_gives_away_no_text(jobs, kind, version):
    report = report_on(jobs, kind, python(version), "--no-hook", "--no-source")

    assert report["findings"][0]["id"] == "error-swallowed"
    assert NO_ROOM in report["findings"][0]["summary"]
    assert "a secret" not in str(report)


@pytest.mark.parametrize("version", [*ENDS_OF_RANGE, "3.11"])
def test_a_lock_that_a_wrapper_acquires_twice_is_a_ring(jobs, version):
    job = run(jobs, "--stall", "1h", "--", python(version), PROGRAM, "collector")

    assert status(job) == 124, job.output
    report = reports(jobs)[-1]
    assert (report["fault"], report["findings"][0]["id"]) == ("ring", "collector-reenters")


@pytest.mark.parametrize("kind", ["handed_over", "read_twice"])
def test_a_wrapper_whose_lock_another_thread_releases_is_spared(jobs, kind):
    job = run(jobs, "--stall", "1", "--", sys.executable, PROGRAM, kind).says("Report:")
    (jobs.folder / "done").touch()

    assert status(job) == 0, job.output
    assert {report["verdict"] for report in reports(jobs)} == {"stalled"}
