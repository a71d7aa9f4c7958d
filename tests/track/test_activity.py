"""What counts as computing, from the kernel's figures alone."""

import pytest

from hangdoc.model.look import ProcessLook, ThreadCounts
from hangdoc.model.snapshot import Frame, Process, Thread, Wait
from hangdoc.track.activity import ProcessActivity
from hangdoc.track.signs import Interval
from hangdoc.track.timeline import Timeline

PID = 7


def sleeper(cpu, slices, waits):
    process = Process(PID, (Thread(PID, (), wait=Wait("sleep", timed=True)),))
    return ProcessLook(process, (ThreadCounts(PID, "S", (cpu, slices), blocks=waits),), {})


@pytest.mark.parametrize(
    ("slices", "waits", "computed"),
    [
        pytest.param(10, 10, True, id="bursts of work"),
        pytest.param(100, 10, True, id="the same bursts, preempted"),
        pytest.param(100, 100, False, id="a timer's wake-ups"),
        pytest.param(100, None, False, id="waits unknown"),
    ],
)
def test_the_same_share_of_a_core_is_work_only_if_it_comes_in_long_bursts(slices, waits, computed):
    timeline = Timeline()
    activity = ProcessActivity(timeline)
    activity.start(sleeper(0, 0, 0))
    timeline.now = 1.0
    activity.update(sleeper(50_000_000, slices, waits), Interval(1.0, printed=0, connected=False), None)

    assert (activity.of(PID).computed == 0) == computed


def steady_since(*written):
    """Look once a second at a thread that burns a core in one call, and has by each look written so many bytes."""
    process, timeline = Process(PID, (Thread(PID, (), wait=Wait("running")),)), Timeline()
    activity = ProcessActivity(timeline)
    activity.start(sleeper(0, 0, 0))
    for second, total in enumerate(written, 1):
        timeline.now = second
        counts = ThreadCounts(PID, "R", (second * 10**9, second), written=total, blocks=0)
        activity.update(ProcessLook(process, (counts,), {}), Interval(1.0, printed=0, connected=False), None)
    return activity.threads[PID].steady_since


def test_a_possible_spin_is_timed_from_the_first_look_after_its_last_output():
    assert steady_since(8, 8, 8) == 1


def test_a_thread_that_keeps_writing_is_never_steady_for_any_time():
    assert steady_since(8, 16, 24) == 3


TICK = 10_000_000


def sandboxed_waiter(ticks, cost=0, holder=8, line=3):
    thread = Thread(PID, (Frame("python", "save", "job.py", line),), wait=Wait("rlock", holder=holder))
    counts = ThreadCounts(PID, "S", (ticks * TICK, 0))
    return ProcessLook(Process(PID, (thread,)), (counts,), {}, {PID: cost * TICK})


def has_moved(first, *later, captured=False):
    timeline = Timeline()
    activity = ProcessActivity(timeline)
    activity.start(first)
    for look in later:
        timeline.now += 1
        activity.update(look, Interval(1.0, printed=0, connected=False, traced=captured), None)
    return activity.of(PID).moved is not None


def test_what_a_sandbox_charges_for_the_stop_of_each_look_is_not_progress():
    assert not has_moved(sandboxed_waiter(0, cost=1), sandboxed_waiter(1, cost=3), sandboxed_waiter(4))


def test_a_tick_beyond_what_the_stop_cost_is_progress():
    assert has_moved(sandboxed_waiter(0, cost=1), sandboxed_waiter(2))


def test_the_tick_that_a_sandbox_may_charge_for_a_capture_is_not_progress():
    assert not has_moved(sandboxed_waiter(0), sandboxed_waiter(1), captured=True)


@pytest.mark.parametrize("after", [{"ticks": 2}, {"ticks": 1, "holder": 9}, {"ticks": 1, "line": 4}], ids=str)
def test_more_time_or_another_wait_after_a_capture_is_progress(after):
    assert has_moved(sandboxed_waiter(0), sandboxed_waiter(**after), captured=True)


def test_a_lock_whose_holder_is_gone_stays_so_when_a_new_thread_gets_the_holders_id():
    def waiting(wait, slices):
        return ProcessLook(Process(PID, (Thread(PID, (), wait=wait),)), (ThreadCounts(PID, "S", (0, slices)),), {})

    activity, interval = ProcessActivity(Timeline()), Interval(1.0, printed=0, connected=False)
    activity.start(waiting(Wait("rlock", holder_gone=True), 0))
    found = []
    for slices in (0, 1):
        activity.update(waiting(Wait("rlock", holder=8), slices), interval, None)
        found.append(activity.threads[PID].wait.holder)

    assert found == [None, 8]
