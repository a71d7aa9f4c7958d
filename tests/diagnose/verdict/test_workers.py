"""A hidden wait is a wait for the workers. Each row that ends a job has a twin."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.example import frame
from hangdoc.diagnose.threads.job import Job
from hangdoc.libraries.hidden_waits import pools
from hangdoc.model.reach import Reach
from hangdoc.model.snapshot import Activity, Alarm, Channel, Event, Task
from tests.diagnose.snapshots import process, snapshot, thread

RAY, IDLE = pools()["Ray"].examples, "ray/_private/worker.py:main_loop"
STUCK = thread(20, "lock", *RAY["works"], holder=20, inferred=True)
TICKING, COMPUTING = Activity(ran=0, moved=0), Activity(ran=0, computed=0, moved=0)
ONLY_TICKING = Activity(ran=0)
SOCKET = (Channel("socket", peers=(10,)),)


def client(no_timeout=True, *others):
    waiter = thread(10, "futex", *RAY["waits"], timed=True, activity=TICKING)
    return process(replace(waiter, no_timeout=no_timeout), *others, handlers=())


def worker(*threads, **facts):
    return process(*(replace(each, sought=True) for each in threads), ppid=10, handlers=(), **facts)


def daemon(channels=SOCKET):
    return process(
        thread(30, "poll", "raylet!run", channels=channels, activity=COMPUTING), ppid=10, name="raylet", python=None
    )


def verdict(*processes):
    return diagnose(snapshot(*processes)).verdict


@pytest.mark.parametrize("name", pools())
def test_each_library_matches_its_examples(name):
    examples = pools()[name].examples
    threads = (thread(tid, "futex", *examples[kind]) for tid, kind in enumerate(("waits", "works", "neither"), 10))
    nodes = Job(snapshot(process(*threads))).nodes

    assert [(node.awaits_workers, node.works_for) for node in nodes] == [(name, ""), ("", name), ("", "")]


def test_a_deadlock_in_the_only_task_is_the_jobs_whatever_the_daemons_do():
    found = diagnose(snapshot(client(), worker(STUCK), daemon()))

    assert (found.verdict, found.stuck, found.aside) == ("deadlocked", (10,), False)
    assert found.findings[0].culprits[0].pid == 20


@pytest.mark.parametrize(
    "other",
    [
        worker(thread(21, "running", *RAY["works"], activity=COMPUTING)),
        worker(thread(21, "sleep", *RAY["works"], timed=True)),
        worker(thread(21, "running", "ray/__init__.py:<module>", activity=COMPUTING)),
        daemon((Channel("socket", outside=True),)),
    ],
    ids=["a task computes", "a task sleeps", "a worker starts", "a machine is not in view"],
)
def test_a_deadlock_ends_nothing_while_other_workers_may_answer(other):
    found = diagnose(snapshot(client(), worker(STUCK), other))

    assert (found.verdict, found.stuck, found.aside) == ("deadlocked", (20,), True)


def test_a_wait_with_a_timeout_is_only_stalled():
    assert verdict(client(no_timeout=False), worker(STUCK)) == "stalled"


def test_an_event_loop_in_a_worker_may_hold_a_task():
    loop = thread(22, "poll", "asyncio/base_events.py:_run_once", timed=True, channels=SOCKET)

    assert verdict(client(), worker(STUCK), worker(thread(21, "poll", IDLE), loop)) == "stalled"
    assert verdict(client(), worker(STUCK), worker(thread(21, "poll", IDLE))) == "deadlocked"


@pytest.mark.parametrize(("packages", "expected"), [((), "deadlocked"), (("ray",), "stalled")])
def test_a_thread_that_can_reach_the_library_may_cancel_the_task(packages, expected):
    beat = replace(
        thread(11, "sleep", timed=True, daemon=True, activity=Activity(ran=0)), reach=Reach(packages=packages)
    )

    assert verdict(client(True, beat), worker(STUCK)) == expected


def test_a_cluster_that_runs_nothing_here_is_idle():
    assert verdict(client(), worker(thread(20, "poll", IDLE)), daemon()) == "idle"


def test_a_task_that_another_call_could_wake_is_only_stalled():
    service = thread(21, "poll", "_raylet.so!run", name="worker.io", channels=SOCKET, activity=TICKING)

    assert verdict(client(), worker(thread(20, "lock", "threading.py:wait", *RAY["works"]), service)) == "stalled"


def test_a_future_that_a_librarys_thread_completes_follows_the_task():
    waiter = thread(10, "lock", "threading.py:wait", "concurrent/futures/_base.py:result", "./job.py:main")
    driver = process(waiter, thread(11, "poll", "_raylet.so!run", name="worker.io", channels=SOCKET), handlers=())

    assert verdict(driver, worker(thread(20, "running", *RAY["works"], activity=COMPUTING))) == "working"
    assert verdict(driver, worker(STUCK)) == "stalled"


@pytest.mark.parametrize(("age", "expected"), [(0.1, "stalled"), (90, "working")], ids=["all new", "one has lasted"])
def test_workers_that_die_as_fast_as_they_start_are_no_progress(age, expected):
    waiter = thread(10, "lock", "threading.py:wait", "multiprocessing/pool.py:wait", "./job.py:main")
    tender = thread(11, "running", "multiprocessing/pool.py:_handle_workers", activity=COMPUTING)
    newborn = thread(20, "running", "./job.py:start", "multiprocessing/process.py:_bootstrap", activity=COMPUTING)
    death = Event("death", 19, 0, status=1, parent=10, error="OSError", frames=(frame("./job.py:6:start"),))
    job = snapshot(process(waiter, tender, losing_workers_for=70), worker(newborn, age=age), history=(death,))
    found = diagnose(job)

    assert found.verdict == expected
    assert any("died of OSError in start() at job.py:6" in each.summary for each in found.findings) == (age < 1)


@pytest.mark.parametrize(("activity", "expected"), [(COMPUTING, "working"), (Activity(), "stalled")])
def test_a_rank_that_is_still_starting_is_alive(activity, expected):
    joining = thread(10, "futex", "torch/distributed/rendezvous.py:connect", "./job.py:main", timed=True)
    late = thread(20, "running" if activity.ran == 0 else "lock", activity=activity)

    assert verdict(process(joining, rank=0, world_size=2), process(late, ppid=10)) == expected


def server(*tasks, activity=ONLY_TICKING):
    listener = (Channel("listener", outside=True),)
    loop = thread(10, "poll", "asyncio/base_events.py:_run_once", timed=True, channels=listener, activity=activity)
    return process(loop, tasks=tasks)


def request(**facts):
    frames = tuple(map(frame, ("./job.py:9:predict", "uvicorn/protocols/http/h11_impl.py:run_asgi")))
    return Task(100, "Task-7", frames, 10, **{"waits": "future"} | facts)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([], "idle"),
        ([request()], "idle"),
        ([request(abandoned=True)], "stalled"),
        ([request(abandoned=True, timed=True)], "idle"),
        ([request(waits="lock", awaits=(100,))], "stalled"),
    ],
    ids=["no request", "a long poll", "an abandoned future", "the same with a timeout", "a ring"],
)
def test_a_server_is_stalled_only_by_a_request_that_can_never_finish(tasks, expected):
    found = diagnose(snapshot(server(*tasks)))

    assert (found.verdict, found.aside) == (expected, False)


@pytest.mark.parametrize(("seconds", "expected"), [(0, ("working", False)), (60, ("stalled", True))])
def test_a_server_that_answers_other_requests_is_reported_and_never_ended(seconds, expected):
    found = diagnose(snapshot(server(request(abandoned=True, unchanged_for=seconds), activity=COMPUTING)))

    assert (found.verdict, found.aside) == expected


@pytest.mark.parametrize(
    ("wait", "expected"),
    [({}, "deadlocked"), ({"inferred": True}, "stalled"), ({"timed": True}, "working")],
    ids=["proved", "the main thread could release one", "with timeouts"],
)
def test_a_ring_beside_a_main_thread_that_works_is_reported_and_never_ended(wait, expected):
    ring = (thread(11, holder=12, daemon=True, **wait), thread(12, holder=11, daemon=True, **wait))
    found = diagnose(snapshot(process(thread(10, "running", activity=COMPUTING), *ring)))

    assert (found.verdict, found.aside) == (expected, expected != "working")


@pytest.mark.parametrize(
    ("alarm", "expected"), [(None, "deadlocked"), (Alarm(9000), "deadlocked"), (Alarm(5), "working")]
)
def test_a_ring_that_a_timer_will_soon_break_is_no_deadlock(alarm, expected):
    ring = (thread(11, holder=12, daemon=True), thread(12, holder=11, daemon=True))

    assert verdict(process(thread(10, "running", activity=COMPUTING), *ring, alarm=alarm)) == expected
