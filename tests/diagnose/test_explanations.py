"""A finding says only what the evidence shows."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.example import frame
from hangdoc.model.reach import Reach
from hangdoc.model.snapshot import UNRAISED, Channel, Event
from tests.diagnose.snapshots import process, snapshot, thread

GET = ("threading.py:wait", "queue.py:get", "./job.py:9:train")
IN_STORE = ("store/db.py:query", "./job.py:9:train")
RUN = ("tensorflow/python/client/session.py:_do_run", "./job.py:9:train")
POOL = "lib.so!Eigen::ThreadPoolTempl<E>::WorkerLoop(int)"


def first(*threads, **facts):
    return diagnose(snapshot(process(*threads), **facts)).findings[0]


def death(reach):
    return (Event("thread-exception", 10, 290, "KeyError", "loader", frames=(frame("./job.py:2:load"),), reach=reach),)


@pytest.mark.parametrize(
    ("reach", "expected"),
    [
        (Reach(threads=(10,)), ("thread-died", "matched")),
        (None, ("error-before-stall", "suspected")),
        (Reach(), ("error-before-stall", "suspected")),
    ],
    ids=["tied", "not read", "apart"],
)
def test_a_dead_thread_is_the_cause_only_as_far_as_it_is_tied_to_the_wait(reach, expected):
    found = first(thread(10, "lock", *GET), history=death(reach))

    assert (found.id, found.certainty) == expected
    assert "Thread loader died of KeyError" in found.summary


def test_a_dead_thread_does_not_come_before_a_ring():
    pipe = Channel("pipe", "pipe:[1]", peers=(10,))
    parent = process(thread(10, "child", "subprocess.py:wait", "./job.py:9:train", peers=(20,)))
    child = process(thread(20, "read", "libc.so.6!read", channels=(pipe,)), ppid=10, python=None)

    assert diagnose(snapshot(parent, child, history=death(None))).findings[0].id == "input-never-closed"


@pytest.mark.parametrize("kind", UNRAISED)
def test_an_error_that_nothing_raised_changes_no_verdict(kind):
    waiting = process(thread(10, "lock", *GET), thread(11, "sleep", "./job.py:4:beat", timed=True, daemon=True))
    waiting = replace(waiting, threads=tuple(replace(each, sought=True, reach=Reach()) for each in waiting.threads))
    error = Event(kind, 10, 290, "KeyError", reach=Reach(threads=(10,)) if kind == "swallowed-error" else None)
    diagnosis = diagnose(snapshot(waiting, history=(error,)))

    assert (diagnosis.verdict, diagnosis.rule) == ("stalled", "no-fault")
    assert "KeyError" in diagnosis.findings[0].summary


def test_a_lock_with_a_known_holder_is_explained_by_that_holder():
    holder = thread(11, "read", "./job.py:4:retry", timed=True, channels=(Channel("socket", outside=True),))
    found = first(thread(10, "lock", "./job.py:9:train", holder=11), holder)

    assert found.culprits[0].function == "retry"
    assert "acquire()" not in found.summary


@pytest.mark.parametrize("count", [1, 2])
def test_one_thread_at_a_time_is_advised_only_where_there_are_several(count):
    found = first(*(thread(10 + index, "futex", *IN_STORE) for index in range(count)))

    assert ("one at a time" in found.remedy, "newest" in found.remedy) == (count > 1, False)


@pytest.mark.parametrize(("package", "shown"), [("loguru", True), ("store", False)])
def test_a_report_on_a_library_is_linked_only_for_that_library(package, shown):
    found = first(thread(10, "lock", f"{package}/sink.py:emit", "./job.py:9:train", holder=10))

    assert (found.id, any("loguru" in link for link in found.links)) == ("taken-twice", shown)


def test_the_user_is_not_told_to_reorder_the_locks_of_logging():
    one = thread(10, "rlock", "logging/__init__.py:acquire", "./job.py:9:train", holder=11)
    found = first(one, thread(11, "rlock", "logging/__init__.py:acquire", "./job.py:4:save", holder=10))

    assert (found.id, "order" in found.remedy, "logging's own" in found.remedy) == ("ring", False, True)


@pytest.mark.parametrize(("idle_one", "expected"), [("inter", "unexplained"), ("intra", "op-holds-last-thread")])
def test_a_blocked_op_is_named_and_more_threads_are_advised_only_if_none_is_free(idle_one, expected):
    op = thread(11, "futex", "lib.so!tensorflow::RecordInputOp::Compute()", POOL, name="inter")
    found = first(thread(10, "futex", *RUN), op, thread(12, "futex", POOL, name=idle_one))

    assert (found.id, "op RecordInput" in found.summary) == (expected, True)


def test_a_queue_that_has_run_full_behind_a_blockage_is_not_the_cause():
    waiter = replace(thread(10, "lock", *GET), ended_by=(11, 12))
    feeder = thread(11, "lock", "threading.py:wait", "queue.py:put", "./job.py:2:feed")
    loader = thread(12, "lock", "threading.py:wait", "threading.py:acquire", "./job.py:5:load")
    found = first(waiter, feeder, loader)

    assert (found.id, found.culprits[0].function) == ("permits-used-up", "load")


def test_a_starved_pool_is_not_blamed_on_a_thread_that_holds_its_futures():
    result = ("threading.py:wait", "concurrent/futures/_base.py:result")
    main = replace(thread(10, "lock", *result, "./job.py:9:train"), ended_by=(11, 12))
    task = replace(thread(11, "lock", *result, "./job.py:2:load", "concurrent/futures/thread.py:run"), ended_by=(12,))

    assert first(main, task, thread(12, "lock", "threading.py:wait", "./job.py:5:watch")).id == "executor"
