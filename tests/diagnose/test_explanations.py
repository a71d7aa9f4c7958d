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


def leads(*processes, **facts):
    return diagnose(snapshot(*processes, **facts)).findings[0]


def executor(*main_frames, worker=True):
    """Return a process that waits in these frames beside its executor's manager, and that executor's idle worker."""
    pipe = Channel("pipe", "pipe:[1]", peers=(20 if worker else 10,))
    manager = thread(11, "poll", "concurrent/futures/process.py:wait_result_broken_or_wakeup", channels=(pipe,))
    parent = process(thread(10, "lock", *main_frames, "./job.py:9:train"), manager)
    get = ("multiprocessing/queues.py:get", "concurrent/futures/process.py:_process_worker")
    idle = (*get, "multiprocessing/process.py:_bootstrap", "./job.py:7:train")
    child = process(thread(20, "read", *idle, channels=(replace(pipe, peers=(10,)),)), ppid=10, forked=True)
    return (parent, child) if worker else (parent,)


@pytest.mark.parametrize(("worker", "expected"), [(False, "executor-has-no-workers"), (True, "future-not-served")])
def test_an_executor_is_said_to_lack_workers_only_if_it_has_none(worker, expected):
    assert leads(*executor("threading.py:wait", "concurrent/futures/_base.py:result", worker=worker)).id == expected


def test_a_forked_worker_that_is_idle_is_no_task_that_never_returns():
    processes = executor("threading.py:join", "concurrent/futures/process.py:shutdown")
    error = Event("swallowed-error", 10, 290, "TypeError", frames=(frame("multiprocessing/reduction.py:dumps"),))

    assert leads(*processes).certainty == "suspected"
    assert leads(*processes, history=(error,)).summary.startswith(
        "A pool's task failed with TypeError in multiprocessing's dumps()"
    )


@pytest.mark.parametrize(("parent", "is_left_behind"), [(10, False), (1, True)])
def test_a_pipe_is_said_to_be_kept_open_only_by_a_process_whose_parent_has_gone(parent, is_left_behind):
    pipe = Channel("pipe", "pipe:[1]", peers=(20,))
    reader = process(thread(10, "poll", "subprocess.py:communicate", "./job.py:9:train", channels=(pipe,)))
    writer = process(thread(20, "signal"), ppid=parent, python=None)

    assert (leads(reader, writer).id == "pipe-kept-open") == is_left_behind


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, "group-too-large"),
        ({"world_size": 2}, "peer-never-connected"),
        ({"outside_sockets": True}, "ranks-disagree"),
    ],
)
def test_other_ranks_are_blamed_only_where_there_can_be_some(facts, expected):
    waiter = thread(10, "futex", "tensorflow/python/ops/collective_ops.py:all_gather_v2", "./job.py:9:train")

    assert leads(process(waiter, **facts)).id == expected


@pytest.mark.parametrize(
    ("call", "expected"), [("new_group", "groups-disagree"), ("init_process_group", "peer-missing")]
)
def test_ranks_that_make_a_further_group_are_not_said_to_be_unstarted(call, expected):
    waiter = thread(10, "futex", f"torch/distributed/distributed_c10d.py:{call}", "./job.py:9:train")

    assert first(waiter).id == expected


def test_a_local_servers_own_wait_is_no_op_that_runs():
    master = thread(11, "futex", "lib.so!tensorflow::MasterSession::Run()")

    assert first(thread(10, "futex", *RUN), master, thread(12, "futex", POOL)).id == "session-run"
