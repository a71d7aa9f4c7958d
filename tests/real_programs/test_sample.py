"""A sample of the real programs is spared, and the harness would notice if one were not."""

import shlex
import sys

import pytest

from tests.real_programs import trial
from tests.real_programs.table import Program
from tests.support.pythons import require_tensorflow
from tests.support.watching import environment_with

pytestmark = pytest.mark.heavy
SAMPLE = ["gunicorn", "celery", "dask-scheduler", "gdb", "py-spy", "pytest-xdist", "tensorflow-examples"]

ONE_PIECE = "import pieces, threading; pieces.mark(pieces.take())"
EVERY_PIECE = "import pieces\nwhile True: pieces.mark(pieces.take())"
DEADLOCK = "lock = threading.Lock(); lock.acquire(); lock.acquire()"
PROFILES = """
import pathlib, pieces
try:
    while True: pieces.mark(pieces.take())
finally:
    pathlib.Path("profile").write_text("samples")
"""


def python(source, **more):
    return Program(shlex.join([sys.executable, "-c", source]), **more)


PROGRAMS = {
    "healthy": python(PROFILES, profile="profile"),
    "deadlocks": python(f"{ONE_PIECE}; {DEADLOCK}"),
    "loses-a-part": Program(
        shlex.join(["sh", "-c", f"{python(f'import threading; {DEADLOCK}').command} & {python(EVERY_PIECE).command}"])
    ),
    "exits": python(ONE_PIECE),
    "loses-its-profile": python(EVERY_PIECE, profile="profile"),
}
"""Programs whose fate is known, to test the harness."""
KNOWN = "tests.real_programs.test_sample"


@pytest.fixture
def outcome_of(tmp_path):
    started = []

    def run(name, seconds=30, **table):
        started.append(trial.start(name, trial.Settings(seconds=seconds), tmp_path / name, **table))
        return trial.finish(started[-1])

    yield run
    for each in started:
        each.end()


@pytest.mark.parametrize("name", SAMPLE)
def test_a_real_program_is_spared(name, outcome_of):
    require_tensorflow()
    for environment in trial.ENVIRONMENTS:
        environment_with(environment)
    outcome = outcome_of(name)
    assert outcome.passed, outcome


def test_the_harness_passes_a_healthy_program(outcome_of):
    outcome = outcome_of("healthy", 8, table=KNOWN)
    assert outcome.passed, outcome
    assert outcome.pieces >= 3


@pytest.mark.parametrize("name", ["deadlocks", "loses-a-part"])
def test_the_harness_notices_an_ending(name, outcome_of):
    outcome = outcome_of(name, 20, table=KNOWN)
    assert outcome.ended and not outcome.passed
    assert trial.FATAL_VERDICTS.intersection(outcome.verdicts)


@pytest.mark.parametrize(("name", "trouble"), [("exits", "exit status 0"), ("loses-its-profile", "while stopping")])
def test_the_harness_tells_other_failures_from_an_ending(name, trouble, outcome_of):
    outcome = outcome_of(name, 1, table=KNOWN)
    assert trouble in outcome.trouble
    assert not outcome.ended and not outcome.passed
