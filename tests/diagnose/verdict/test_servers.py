"""When a server's work in hand is stuck, and whom that is about. Each stuck row has a twin that is spared."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.example import frame
from hangdoc.model.snapshot import Activity, Channel, Clients, Event, Gpu, Task
from tests.diagnose.snapshots import snapshot, thread
from tests.diagnose.verdict.test_bystanders import COMPUTING, LISTENER, QUEUE_GET, SITE, TICKING, process

ASGI, WSGI = f"{SITE}/uvicorn/protocols/http/h11_impl.py:run_asgi", f"{SITE}/gunicorn/workers/sync.py:handle_request"
LOOP = thread(10, "poll", "asyncio/base_events.py:_run_once", timed=True, channels=LISTENER, activity=TICKING)
OUTSIDE, WAITING = (Channel("socket", outside=True),), Clients(37, unanswered=37, oldest=240)
AWAY, AT_REST = Activity(rests_here=False), Activity(rests_here=True)
ON_THE_STORE = thread(20, "read", "./model.py:88:execute", channels=OUTSIDE)
SPINNING = Activity(0, 0, spinning=True)
SPINS_AWAY = thread(20, "running", activity=replace(SPINNING, rests_here=False))


def request(*inner, entry=ASGI, **facts):
    frames = tuple(map(frame, (*inner, "./app.py:9:generate", entry)))
    return Task(100, "Task-7", frames, 10, **{"waits": "future", "alike": 37, "unchanged_for": 200} | facts)


def server(engine, *others, task=None, loop=LOOP, clients=WAITING, history=(), **facts):
    front = process(loop, tasks=(task or request(),), clients=clients, listens=True)
    return snapshot(front, process(engine, ppid=10, **facts), *others, history=history)


def outcome(given):
    found = diagnose(given)
    return "aside" if found.aside else found.verdict


STREAM = request(f"{SITE}/starlette/responses.py:stream_response")
ON_A_CARD = {"devices": ("accelerator",)}
COLLECTIVE = thread(20, "futex", "./model.py:88:execute")


@pytest.mark.parametrize(
    ("stuck", "twin"),
    [
        (server(ON_THE_STORE), server(replace(ON_THE_STORE, activity=AT_REST))),
        (server(ON_THE_STORE), server(replace(ON_THE_STORE, activity=Activity(0, None, 0)))),
        (server(ON_THE_STORE), server(ON_THE_STORE, task=request(timed=True))),
        (server(replace(ON_THE_STORE, activity=AWAY), task=STREAM), server(ON_THE_STORE, task=STREAM)),
        (server(ON_THE_STORE), server(thread(20, "read", f"{SITE}/redis/client.py:listen", channels=OUTSIDE))),
        (server(thread(20, "lock", *QUEUE_GET, activity=AWAY)), server(thread(20, "lock", *QUEUE_GET))),
        (server(COLLECTIVE), server(COLLECTIVE, process(thread(30, "running", activity=COMPUTING), ppid=10))),
        (server(COLLECTIVE), server(COLLECTIVE, clients=replace(WAITING, served=5))),
        (server(COLLECTIVE, **ON_A_CARD, gpu=Gpu(False, 100)), server(COLLECTIVE, **ON_A_CARD, gpu=Gpu(True))),
        (server(ON_THE_STORE, **ON_A_CARD), server(COLLECTIVE, **ON_A_CARD)),
        (server(SPINS_AWAY), server(thread(20, "running", activity=SPINNING))),
        (
            server(SPINS_AWAY, process(thread(30, "sleep", "./model.py:88:execute", activity=AT_REST), ppid=20)),
            server(SPINS_AWAY, process(thread(30, "sleep", "./model.py:88:execute", activity=AWAY), ppid=20)),
        ),
        (
            server(thread(20, "sleep", timed=True, activity=replace(TICKING, read=1))),
            server(thread(20, "sleep", timed=True, activity=TICKING)),
        ),
        (
            server(thread(20, "lock", *QUEUE_GET), history=(Event("death", 30, 290, "SIGKILL", parent=20),)),
            server(thread(20, "lock", *QUEUE_GET), history=(Event("death", 30, 9000, "SIGKILL", parent=20),)),
        ),
    ],
    ids=[
        "it rests there",
        "its transfer moves",
        "only a long poll with a timeout waits",
        "only a stream is open, and its rest is not known",
        "it waits for a broker",
        "it waits for work",
        "another engine computes",
        "requests are answered",
        "its GPU is busy",
        "it may wait for a GPU that cannot be read",
        "it may spin when it is idle",
        "it spins while its worker sleeps through a request",
        "it sleeps through one long request",
        "its worker died long ago",
    ],
)
def test_an_engine_is_stuck_unless(stuck, twin):
    assert (outcome(stuck), outcome(twin)) == ("stalled", "idle")


def test_the_report_leads_with_the_requests_and_the_way_to_the_cause():
    core = thread(20, "running", f"{SITE}/vllm/distributed/device_communicators/shm_broadcast.py:acquire_read")
    worker = process(thread(30, "futex", "./model.py:88:execute"), ppid=20, rank=1, world_size=2)
    [finding, *_] = diagnose(server(replace(core, activity=COMPUTING), worker)).findings

    assert finding.summary.startswith(
        "37 requests have waited for up to 4 min. The engine (process 20) waits for rank 1"
    )
    assert (finding.culprits[0].pid, finding.culprits[0].line) == (30, 88)


@pytest.mark.parametrize(("waiting", "expected"), [(37, "stalled"), (1, "aside")])
def test_preparing_requests_that_pile_up_is_no_progress(waiting, expected):
    busy, clients = replace(LOOP, activity=COMPUTING), Clients(waiting, unanswered=waiting, oldest=240)
    given = server(replace(ON_THE_STORE, activity=AWAY), task=request(alike=waiting), loop=busy, clients=clients)

    assert outcome(given) == expected


def supervised(*workers):
    arbiter = thread(10, "poll", f"{SITE}/gunicorn/arbiter.py:run", "./serve.py:1:<module>", timed=True)
    return snapshot(process(arbiter), *(process(each, ppid=10, listens=True) for each in workers))


def handler(pid, kind="mutex", **wait):
    return thread(pid, kind, "./app.py:9:predict", WSGI, **wait)


FREE = thread(30, "poll", f"{SITE}/gunicorn/workers/sync.py:wait", channels=LISTENER)


@pytest.mark.parametrize(
    ("workers", "expected"),
    [
        ((handler(20, holder=20), FREE), ("deadlocked", (20,), True)),
        ((handler(20, "read", channels=OUTSIDE), FREE), ("stalled", (20,), True)),
        ((handler(20, holder=20), handler(30, holder=30)), ("deadlocked", (10,), False)),
        ((handler(20, "sleep", timed=True), FREE), ("idle", (), False)),
        ((handler(20, "read", channels=(replace(OUTSIDE[0], client=True),)), FREE), ("idle", (), False)),
    ],
    ids=["one in a ring", "one on a silent service", "all of them", "a long request", "a slow client"],
)
def test_a_worker_is_ended_alone_while_another_serves(workers, expected):
    found = diagnose(supervised(*workers))

    assert (found.verdict, found.stuck, found.partial) == expected


@pytest.mark.parametrize(("inner", "expected"), [((), "stalled"), (("multiprocessing/process.py:_bootstrap",), "idle")])
def test_a_worker_that_a_task_has_forked_has_no_task_in_hand(inner, expected):
    frames = (*QUEUE_GET, *inner, "./tasks.py:5:embed", f"{SITE}/celery/app/trace.py:trace_task")

    assert outcome(snapshot(process(LOOP), process(thread(20, "lock", *frames), ppid=10))) == expected


@pytest.mark.parametrize(("unchanged_for", "expected"), [(0, "idle"), (60, "stalled")])
def test_a_task_that_awaits_a_library_is_no_older_for_the_jobs_having_rested(unchanged_for, expected):
    task = request(f"{SITE}/httpx/_client.py:get", unchanged_for=unchanged_for)

    assert outcome(snapshot(process(LOOP, tasks=(task,)))) == expected
