import os
import time

import pytest

from hangdoc.capture.gpu.nvml import Card, Gpus
from hangdoc.linux import procfs
from hangdoc.model.snapshot import Throttle
from tests.support.jobs import PATIENCE, until
from tests.support.nvml import StandIn, User, card

JOB, OTHER, FOREIGN = os.getpid(), os.getppid(), (1 << 22) + 1


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    stand_in = StandIn(tmp_path_factory.mktemp("nvml"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in stand_in.environment.items():
            patch.setenv(name, value)
        yield stand_in


@pytest.fixture(scope="module")
def gpus(library):
    shared = Gpus(PATIENCE)
    yield shared
    shared.close()


CASES = {
    "busy": ([card(User(JOB, True))], True),
    "idle": ([card(User(JOB))], False),
    "idle beside a busy process": ([card(User(JOB), User(OTHER, True))], False),
    "idle, and another card busy": ([card(User(JOB)), card(User(OTHER, True))], False),
    "busy on its second card": ([card(User(JOB)), card(User(JOB, True))], True),
    "no samples of a busy card": ([card(User(JOB, True), flags="not-found")], None),
    "no figure by process, card busy": ([card(User(JOB, True), flags="unsupported")], None),
    "no figure by process, card idle": ([card(User(JOB), flags="unsupported")], False),
    "MIG": ([card(User(JOB), flags="mig")], None),
    "MPS, the server credited": ([card(User(JOB, True, shown_as=OTHER), User(OTHER), flags="mps")], None),
    "MPS, card idle": ([card(User(JOB), flags="mps")], False),
    "work under the host's PID": ([card(User(JOB, True, shown_as=FOREIGN))], None),
    "listed under the host's PID, busy": ([card(User(FOREIGN, True))], None),
    "listed under the host's PID, idle": ([card(User(FOREIGN))], False),
    "a host PID that equals ours": ([card(User(JOB)), card(User(FOREIGN, True))], None),
    "a busy card without a list": ([card(User(JOB)), card(User(JOB, True), flags="no-list")], None),
    "a lost card": ([card(User(JOB)), card(flags="lost")], None),
    "no cards": ([], None),
}


@pytest.mark.parametrize(("cards", "expected"), CASES.values(), ids=CASES)
def test_idle_is_claimed_only_where_it_was_seen(library, gpus, cards, expected):
    library.show(*cards)
    assert gpus.sample().is_busy(JOB) is expected


@pytest.mark.parametrize(("flags", "expected"), [("", True), ("unsupported", None)])
def test_a_burst_between_samples_counts_and_an_older_one_does_not(library, gpus, flags, expected):
    gpus.sample()
    library.show(card(User(JOB, time.time()), flags=flags))
    assert gpus.sample().is_busy(JOB) is expected
    library.show(card(User(JOB, time.time() - 3600), flags=flags))
    assert gpus.sample().is_busy(JOB) is False


def test_memory_adds_up_over_cards(library, gpus):
    library.show(card(User(JOB, True, 5 << 30)), card(User(JOB, memory=7)), card(User(OTHER), flags="no-sizes mig"))
    sample = gpus.sample()
    assert (sample.memory_of(JOB), sample.memory_of(OTHER), sample.driver) == ((5 << 30) + 7, None, "555.55")
    assert sample.cards[0] == Card("Stand-in", 90, 5 << 30, 16 << 30, 71, 700)
    assert sample.cards[2].utilisation is None


def test_a_hung_driver_costs_one_process_and_is_read_again_when_it_recovers(library):
    before = set(procfs.children(os.getpid()))
    library.show(card(User(JOB), flags="hang"))
    gpus = Gpus(0.5)
    assert [gpus.sample() for _ in range(3)] == [None] * 3
    assert "did not answer" in gpus.gap
    assert len(set(procfs.children(os.getpid())) - before) == 1
    library.show(card(User(JOB, True)))
    assert until(gpus.sample).is_busy(JOB)
    assert not gpus.gap
    gpus.close()


def test_a_crash_in_the_library_is_a_gap(library):
    library.show(card(flags="crash"))
    gpus = Gpus(PATIENCE)
    assert gpus.sample() is None
    assert "died" in gpus.gap


def test_no_driver_is_a_gap(library):
    library.state.unlink()
    gpus = Gpus(PATIENCE)
    assert gpus.sample() is None
    assert "Driver Not Loaded" in gpus.gap


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ([card(User(JOB, True), flags="capped"), card(User(JOB, True), flags="hot")], Throttle("heat", 345, 1980)),
        ([card(User(FOREIGN, True), flags="capped")], Throttle("power", 1755, 1980)),
        ([card(User(JOB, True)), card(User(OTHER, True), flags="hot")], None),
        ([card(User(JOB))], None),
    ],
    ids=["the slower of two", "a lone card in a container", "another job's card", "an idle card's low clock"],
)
def test_a_throttled_clock_is_that_of_the_processes_own_card(library, gpus, cards, expected):
    library.show(*cards)

    assert gpus.sample().throttle_of(JOB) == expected
