"""A caller that polls a pool waits for its tasks, and one whose cluster has lost its workers is not idle."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.libraries.hidden_waits import pools
from hangdoc.model.snapshot import Activity, Channel, Event
from tests.diagnose.snapshots import process, snapshot, thread

TICKING, MOVING, COMPUTING = Activity(ran=0), Activity(ran=0, moved=0), Activity(ran=0, computed=0)
MAIN, OUTSIDE = "./job.py:9:main", (Channel("socket", outside=True),)
SLEEPS = thread(10, "sleep", MAIN, timed=True, activity=TICKING)


def to(pid, kind="socket"):
    return (Channel(kind, peers=(pid,)),)


def worker(pid, kind, *frames, package="multiprocessing", **state):
    started = (f"{package}/pool.py:worker", f"{package}/process.py:_bootstrap", MAIN)
    return process(thread(pid, kind, *frames, *started, **state), ppid=10)


def download(package="multiprocessing", **state):
    return worker(20, "read", "socket.py:readinto", "./job.py:4:fetch", package=package, channels=OUTSIDE, **state)


def idle_worker(package="multiprocessing", **state):
    return worker(21, "read", f"{package}/queues.py:get", package=package, channels=to(10, "pipe"), **state)


def asks_manager(tid=10, package="multiprocessing", activity=MOVING):
    frames = (f"{package}/connection.py:_recv", f"{package}/managers.py:_callmethod", MAIN)
    return thread(tid, "read", *frames, channels=to(30), activity=activity)


def manager(package="multiprocessing"):
    main = thread(30, "lock", "threading.py:wait", f"{package}/managers.py:serve_forever", timed=True)
    serving = thread(31, "lock", "queue.py:get", f"{package}/managers.py:serve_client", timed=True, activity=MOVING)
    return process(main, serving, ppid=10)


def outcome(*processes, **facts):
    found = diagnose(snapshot(*processes, **facts))
    return found.verdict, *((each.id, each.culprits[0].function) for each in found.findings[:1])


@pytest.mark.parametrize("package", ["multiprocessing", "multiprocess"])
@pytest.mark.parametrize("way", ["sleep", "queue", "manager", "between two calls"])
def test_a_caller_that_polls_is_stalled_at_the_line_of_its_task(way, package):
    caller = {
        "sleep": SLEEPS,
        "queue": thread(10, "lock", "threading.py:wait", "queue.py:get", MAIN, timed=True, activity=TICKING),
        "manager": asks_manager(package=package),
        "between two calls": thread(10, "running", MAIN, activity=MOVING),
    }[way]
    job = (process(caller), download(package), idle_worker(package), manager(package))

    assert outcome(*job) == ("stalled", ("peer-is-silent", "fetch"))


def test_a_caller_that_polls_a_deadlocked_task_may_still_give_up():
    stuck = worker(20, "lock", "./job.py:4:save", holder=20, inferred=True)

    assert outcome(process(SLEEPS), stuck) == ("stalled", ("taken-twice", "save"))


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        ([replace(SLEEPS, activity=Activity(ran=200))], "idle"),
        ([replace(SLEEPS, activity=Activity(ran=59, computed=60.5))], "idle"),
        ([replace(SLEEPS, activity=MOVING)], "working"),
        ([asks_manager(activity=COMPUTING)], "working"),
        ([SLEEPS, thread(11, "running", activity=COMPUTING)], "working"),
        ([SLEEPS, thread(11, "read", channels=(Channel("listener", outside=True),))], "idle"),
    ],
    ids=["one long sleep", "a sleep just after work", "moves data", "computes", "a thread computes", "it serves"],
)
def test_a_caller_that_does_more_than_poll_is_spared(caller, expected):
    assert outcome(process(*caller), download(), manager()) == (expected,)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([download(activity=MOVING)], "working"),
        ([download(), worker(21, "running", "./job.py:4:fit", activity=COMPUTING)], "working"),
        ([download(), worker(21, "sleep", "./job.py:4:fit", timed=True)], "idle"),
        ([worker(20, "lock", "threading.py:wait", "./job.py:4:tick", timed=True, activity=TICKING)], "idle"),
        ([download(), idle_worker(activity=MOVING)], "idle"),
        ([download(), process(thread(40, "running", activity=COMPUTING), ppid=10)], "working"),
        ([idle_worker()], "idle"),
        ([worker(20, "read", "./job.py:4:listen", channels=to(10, "pipe"))], "idle"),
        ([worker(20, "read", "multiprocessing/managers.py:_callmethod", channels=to(30)), manager()], "idle"),
    ],
    ids=[
        "the download trickles",
        "another task computes",
        "another task sleeps",
        "the task keeps waking",
        "short tasks come and go",
        "another child computes",
        "no task has begun",
        "the task waits for its caller",
        "the task waits on a Manager's queue",
    ],
)
def test_a_caller_that_polls_is_spared_while_its_workers_are_well(others, expected):
    assert outcome(process(SLEEPS), *others) == (expected,)


def ray_train(second_rank, *others):
    """Rank 0 waits in a barrier. Its connections lead to every process of the cluster."""
    ray = pools()["Ray"].examples
    training = ("./job.py:7:train", "ray/train/v2/_internal/execution/worker_group/thread_runner.py:_run_target")
    idle = "ray/_private/worker.py:main_loop"
    first = process(
        thread(20, "poll", idle),
        thread(21, "futex", "torch/distributed/distributed_c10d.py:barrier", *training),
        thread(22, "poll", "_raylet.so!poll", channels=to(40)),
        ppid=10,
        rank=0,
        world_size=2,
    )
    late = [thread(31, second_rank, *training, timed=True)] if second_rank else []
    second = process(thread(30, "poll", idle), *late, ppid=10, rank=1, world_size=2)
    loop = thread(41, "poll", "asyncio/base_events.py:_run_once", timed=True, activity=MOVING)
    controller = process(thread(40, "poll", idle), loop, *others, ppid=10)
    return diagnose(snapshot(process(thread(10, "futex", *ray["waits"], timed=True)), first, second, controller))


def test_a_controller_that_polls_its_ranks_does_not_hide_that_one_has_returned():
    found = ray_train(None)

    assert (found.verdict, found.findings[0].id) == ("stalled", "ranks-disagree")
    assert found.ranks == "rank 0 waits in `barrier` at job.py:7; no task is running on rank 1"


def test_a_slow_rank_is_waited_for_and_so_is_an_actor_of_the_users():
    assert ray_train("sleep").verdict == "idle"
    assert ray_train(None, thread(42, "sleep", "./job.py:3:feed", timed=True, activity=MOVING)).verdict == "working"


@pytest.mark.parametrize(("closed", "expected"), [(True, "stalled"), (False, "idle")])
def test_a_socket_that_has_been_closed_leads_to_no_other_machine(closed, expected):
    channels = (Channel("socket", outside=True, closed=closed),)

    assert outcome(dask_client(channels=channels, departures=LEFT))[0] == expected


def dask_client(activity=TICKING, channels=(), others=(), **facts):
    waiter = thread(10, "lock", *pools()["dask"].examples["waits"], timed=True, activity=activity)
    loop = thread(11, "poll", "distributed/utils.py:run_loop", channels=channels, activity=COMPUTING)
    return process(waiter, loop, *others, **facts)


LEFT = (("distributed", 100),)
DEATH = Event("death", 20, 100, "SIGKILL", parent=10)


@pytest.mark.parametrize(("departures", "history"), [(LEFT, ()), ((), (DEATH,))], ids=["it left", "it died"])
def test_a_cluster_that_has_lost_its_last_worker_is_stalled(departures, history):
    found = outcome(dask_client(departures=departures), history=history)

    assert found == ("stalled", ("cluster-has-no-workers", "main"))


def test_the_stall_of_such_a_cluster_began_when_its_worker_left():
    assert diagnose(snapshot(dask_client(departures=LEFT), observed=9000)).stalled_for == 100


@pytest.mark.parametrize(
    ("processes", "expected"),
    [
        ([dask_client()], "idle"),
        ([dask_client(departures=(("torch", 100),))], "idle"),
        ([dask_client(departures=(("distributed", 5),))], "working"),
        ([dask_client(Activity(ran=5, moved=5), departures=LEFT)], "working"),
        ([dask_client(channels=OUTSIDE, departures=LEFT)], "idle"),
        ([dask_client(departures=LEFT), process(thread(20, "poll", "distributed/nanny.py:_run"), ppid=10)], "idle"),
        ([dask_client(departures=LEFT), process(thread(20, "running", activity=COMPUTING), ppid=10)], "working"),
    ],
    ids=[
        "its workers are in a batch queue",
        "another child left",
        "the worker has only just left",
        "the wait has only just begun",
        "it has workers elsewhere",
        "one worker is left",
        "a worker starts",
    ],
)
def test_a_cluster_that_has_or_may_get_workers_is_spared(processes, expected):
    assert outcome(*processes) == (expected,)
