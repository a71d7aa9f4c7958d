"""Each rule of the table has a job that it alone decides, and the manual has the same rows."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.assessment import Assessment
from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.verdict import table
from hangdoc.model.reach import Handler, Reach
from hangdoc.model.snapshot import Activity, Alarm, Channel, Event, Frame, Gpu, Pace, Task
from tests.diagnose.snapshots import snapshot, thread
from tests.diagnose.verdict import test_slowness
from tests.diagnose.verdict.test_bystanders import (
    COMPUTING,
    DEATH,
    EVENT_WAIT,
    LISTENER,
    NOTHING,
    OWN_PIPE,
    QUEUE_GET,
    SITE,
    STEP,
    THE_WAIT,
    TICKING,
    beside,
    process,
)

WAITING, PARKED = thread(10, "lock", *QUEUE_GET), thread(10, "lock", *EVENT_WAIT)
CUT_SHORT = Reach(partial=True)
POLLING = thread(10, "sleep", timed=True, activity=TICKING)
RING = (thread(10, "lock", holder=12, inferred=True), thread(12, "lock", holder=10, inferred=True))
SIDE_RING = (thread(20, "mutex", holder=21), thread(21, "mutex", holder=20))
WORKING = thread(10, "running", activity=COMPUTING)
WORKER = beside(NOTHING, "running", tid=12, activity=COMPUTING)
ON_DEVICE = thread(10, "running", activity=Activity(0, 0, 300, spinning=True, in_driver=True))
PACE = Pace("step", step=66, rate=20, longest=0.2, current=200, since_work=200, polling_for=200)
LOST_REQUEST = Task(
    1, frames=(Frame("python", "run_asgi", f"{SITE}/uvicorn/protocols/http.py"),), loop=10, waits="future"
)
LOST_REQUEST = replace(LOST_REQUEST, abandoned=True, unchanged_for=100)
SERVING = thread(10, "poll", "asyncio/base_events.py:_run_once", channels=LISTENER)
EXIT_ON_OOM = (Event("exception", 10, 700, out_of_memory=True),)


def stranger(reach=CUT_SHORT, kind="sleep", package="beacon", **state):
    return beside(reach, kind, f"{SITE}/{package}/client.py:pulse", **state)


def job(*threads, history=(), observed=300, mark=None, **facts):
    return snapshot(process(*threads, **facts), history=history, observed=observed, since_progress_mark=mark)


def with_engine(main):
    front = process(SERVING, tasks=(replace(LOST_REQUEST, abandoned=False),))
    return snapshot(front, process(main, ppid=10))


JOBS = {
    "ring": job(*RING, stranger(), observed=1),
    "overdue-step": job(POLLING, pace=PACE),
    "long-exit": job(thread(10, "running", "threading.py:_shutdown", activity=COMPUTING), history=EXIT_ON_OOM),
    "moves": job(replace(POLLING, activity=Activity(0, None, 0))),
    "polls-in-vain": job(thread(10, "sleep", f"{SITE}/filelock/_api.py:acquire", timed=True, activity=TICKING)),
    "rests": job(POLLING),
    "has-moved": job(replace(WAITING, activity=Activity(30, None, 30))),
    "steps": job(replace(WAITING, wait=replace(WAITING.wait, timed=True)), pace=replace(PACE, current=1, since_work=1)),
    "parked-beside-work": job(PARKED, WORKER),
    "parked": job(PARKED, beside(NOTHING, "read", channels=LISTENER)),
    "peer-missing": replace(job(ON_DEVICE, rank=0, world_size=2, devices=("accelerator",)), lost_ranks=(1,)),
    "device": job(ON_DEVICE, devices=("accelerator",), gpu=Gpu(True)),
    "long-polled-work": job(WAITING, beside(THE_WAIT), WORKER, observed=600),
    "polled-work": job(WAITING, beside(THE_WAIT), WORKER),
    "stranger-works": job(WAITING, stranger(kind="running", activity=COMPUTING)),
    "waker": job(WAITING, beside(THE_WAIT), history=(DEATH,)),
    "deadline": job(WAITING, alarm=Alarm(100)),
    "nothing-live": job(WAITING),
    "no-fault": job(WAITING, beside(NOTHING)),
    "stranger": job(WAITING, stranger(), history=(DEATH,)),
    "fault": job(WAITING, stranger(), history=(DEATH,), observed=600),
    "progress-missing": job(WORKING, mark=100),
    "server-ring": with_engine(thread(20, "mutex", holder=20)),
    "server-fault": with_engine(thread(20, "mutex", holder_gone=True)),
    "request-stuck": job(SERVING, tasks=(LOST_REQUEST,)),
    "side-request": job(replace(SERVING, activity=COMPUTING), tasks=(LOST_REQUEST,)),
    "side-ring": job(WORKING, *SIDE_RING),
    "side-ring-suspected": job(
        WORKING, *(replace(t, wait=replace(t.wait, kind="lock", inferred=True)) for t in SIDE_RING)
    ),
    **test_slowness.JOBS,
}
RULES = (*table.OF_A_MAIN_THREAD, *table.OF_THE_JOB, *table.OF_A_JOB_THAT_MOVES)


def outcome(given):
    found = Assessment(given, Catalogue()).outline
    return found.verdict, found.aside


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_without_its_rule_a_job_has_another_verdict(rule, monkeypatch):
    given = JOBS[rule.id]
    found, before = diagnose(given), outcome(given)
    last = table.Rule("none", "working", lambda _: True)
    for name in ("OF_THE_JOB", "OF_A_JOB_THAT_MOVES"):
        monkeypatch.setattr(table, name, [each for each in getattr(table, name) if each is not rule])
    monkeypatch.setattr(table, "OF_A_MAIN_THREAD", [*(e for e in table.OF_A_MAIN_THREAD if e is not rule), last])

    assert (found.rule, found.verdict) == (rule.id, rule.verdict)
    assert outcome(given) != before


def test_the_manual_has_the_same_rows_in_the_same_order():
    text = (Path(__file__).parents[3] / "docs/verdicts.md").read_text()

    assert re.findall(r"(?m)^\| `([a-z-]+)` \|.*\| `(\w+)`[^|]*\|$", text) == [(r.id, r.verdict) for r in RULES]


@pytest.mark.parametrize(
    ("other", "with_fault", "late_with_fault", "with_none"),
    [
        (stranger(NOTHING), "hung", "hung", "hung"),
        (beside(None, "lock", f"{SITE}/tqdm/_monitor.py:run", timed=True), "hung", "hung", "hung"),
        (beside(NOTHING), "hung", "hung", "stalled"),
        (stranger(Reach(users_code=True)), "hung", "hung", "stalled"),
        (stranger(), "stalled", "hung", "stalled"),
        (stranger(Reach(native=True)), "stalled", "hung", "stalled"),
        (stranger(kind="read", channels=LISTENER, activity=Activity(0, None, 0)), "stalled", "hung", "stalled"),
        (replace(thread(11, "poll", f"{SITE}/beacon/core.so!run", timed=True)), "stalled", "hung", "stalled"),
        (stranger(None), "stalled", "stalled", "stalled"),
        (stranger(replace(THE_WAIT, partial=True)), "stalled", "stalled", "stalled"),
        (beside(THE_WAIT, "lock", f"{SITE}/tqdm/_monitor.py:run", timed=True), "stalled", "stalled", "stalled"),
        (beside(CUT_SHORT), "stalled", "stalled", "stalled"),
        (stranger(replace(CUT_SHORT, users_code=True)), "stalled", "stalled", "stalled"),
    ],
    ids=[
        "a library's, cleared",
        "listed",
        "the user's, cleared",
        "a library's that calls the user's code, cleared",
        "a stranger",
        "a library's that can run compiled code",
        "a stranger with traffic",
        "a native stranger",
        "a library's that was not walked",
        "a library's, seen by a walk that was cut short",
        "listed, and seen",
        "the user's, not cleared",
        "a library's that calls the user's code, not cleared",
    ],
)
def test_what_is_live_and_whether_there_is_a_fault_decide(other, with_fault, late_with_fault, with_none):
    jobs = (
        job(WAITING, other, history=(DEATH,)),
        job(WAITING, other, history=(DEATH,), observed=600),
        job(WAITING, other, observed=6000),
    )

    assert [diagnose(each).verdict for each in jobs] == [with_fault, late_with_fault, with_none]


@pytest.mark.parametrize(("package", "expected"), [("beacon", "hung"), ("client", "stalled")])
def test_a_librarys_thread_is_no_stranger_to_a_wait_inside_that_library(package, expected):
    main = thread(10, "lock", *QUEUE_GET[:2], f"{SITE}/client/api.py:fetch", QUEUE_GET[2])

    assert diagnose(job(main, stranger(package=package), history=(DEATH,), observed=600)).verdict == expected


@pytest.mark.parametrize(("guessed", "expected"), [(("pipe:[1]",), "hung"), ((), "stalled")])
def test_a_number_that_matches_a_descriptor_makes_a_stranger_and_no_waker(guessed, expected):
    other = stranger(Reach(ends=("pipe:[1]",), guessed_ends=guessed))

    assert (
        diagnose(job(thread(10, "read", channels=OWN_PIPE), other, history=(DEATH,), observed=600)).verdict == expected
    )


@pytest.mark.parametrize(
    ("main", "event", "expected"),
    [
        (WAITING, DEATH, "thread-died"),
        (WAITING, replace(DEATH, reach=NOTHING), ""),
        (WAITING, replace(DEATH, reach=None), ""),
        (WAITING, replace(DEATH, age=9000), ""),
        (thread(10, "futex", *STEP), replace(DEATH, reach=Reach(packages=("tensorflow",))), "thread-died"),
        (thread(10, "futex", *STEP), replace(DEATH, reach=Reach(packages=("requests",))), ""),
        (thread(10, "read", channels=OWN_PIPE), Event("death", 20, 300, "SIGKILL", parent=10), "process-died"),
        (WAITING, Event("death", 20, 300, "SIGKILL", parent=10), ""),
        (thread(10, "read", channels=OWN_PIPE), Event("death", 20, 300, parent=10, other_program=True), ""),
    ],
)
def test_a_death_is_a_fault_only_if_the_wait_is_tied_to_it_and_the_job_did_not_get_past_it(main, event, expected):
    found = diagnose(job(main, beside(NOTHING), history=(event,)))

    assert (found.fault, found.verdict) == (expected, "hung" if expected else "stalled")


@pytest.mark.parametrize(
    ("reach", "fault"),
    [(Reach(ends=("pipe:[1]",)), "thread-died"), (Reach(signals=True), "thread-died"), (NOTHING, "")],
    ids=["it was to feed the child", "it was to signal the child", "it had nothing to do with the child"],
)
def test_a_death_is_tied_to_a_wait_by_way_of_a_child(reach, fault):
    parent = process(thread(10, "child", peers=(20,)), stranger(Reach(native=True)))
    child = process(thread(20, "read", channels=OWN_PIPE), ppid=10, python=None, name="cat")

    assert diagnose(snapshot(parent, child, observed=600, history=(replace(DEATH, reach=reach),))).fault == fault


ON_A_SEMAPHORE = thread(20, "semaphore", peers=(10, 20), semaphore=7)
ON_A_PIPE = thread(20, "read", channels=(Channel("pipe", "pipe:[7]", (10,), far="pipe:[7]"),))


@pytest.mark.parametrize(
    ("kind", "in_child", "expected"),
    [
        ("rlock", ON_A_PIPE, "hung"),
        ("rlock", ON_A_SEMAPHORE, "stalled"),
        ("join", ON_A_PIPE, "stalled"),
        ("join", ON_A_SEMAPHORE, "stalled"),
    ],
)
def test_a_ring_through_a_child_needs_a_lock_and_a_known_other_end(kind, in_child, expected):
    holder = replace(thread(12, "child", peers=(20,), daemon=True), reach=NOTHING)
    parent = process(thread(10, kind, holder=12), holder, beside(NOTHING))
    child = process(in_child, ppid=10)

    assert diagnose(snapshot(parent, child)).verdict == expected


@pytest.mark.parametrize(("users_code", "expected"), [(False, "hung"), (True, "stalled")])
def test_a_tracker_ends_a_frameworks_call_only_through_the_users_code(users_code, expected):
    reach = replace(THE_WAIT, users_code=users_code)
    monitor = beside(reach, "lock", f"{SITE}/mlflow/system_metrics/system_metrics_monitor.py:monitor", timed=True)

    assert diagnose(job(thread(10, "futex", *STEP), monitor)).verdict == expected


@pytest.mark.parametrize(("reach", "expected"), [(THE_WAIT, "deadlocked"), (NOTHING, "stalled"), (None, "stalled")])
def test_a_ring_elsewhere_counts_only_if_one_of_its_threads_was_seen_to_reach_the_wait(reach, expected):
    first, second = (replace(each, daemon=True, reach=NOTHING) for each in SIDE_RING)

    assert diagnose(job(WAITING, replace(first, reach=reach), second, beside(NOTHING))).verdict == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [(stranger(Reach(native=True)), "stalled"), (beside(NOTHING), "stalled"), (stranger(NOTHING), "deadlocked")],
)
def test_a_wait_that_any_thread_may_end_closes_no_ring_beside_what_is_live(other, expected):
    parent = process(thread(10, "child", peers=(20,)), other)
    child = process(thread(20, "read", channels=OWN_PIPE), ppid=10, python=None, name="cat")

    assert diagnose(snapshot(parent, child, observed=6000)).verdict == expected
    assert diagnose(job(thread(10, "file-lock", peers=(10,)), other, observed=6000)).verdict == expected


@pytest.mark.parametrize(("reach", "expected"), [(Reach(users_code=True), "stalled"), (NOTHING, "hung")])
def test_a_handler_of_the_users_is_live(reach, expected):
    assert diagnose(job(WAITING, handlers=(Handler("TERM", reach),), catches=("TERM",))).verdict == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (job(PARKED), "hung"),
        (job(PARKED, parked="for an interrupt"), "stalled"),
        (job(PARKED, WORKER, history=(DEATH,)), "hung"),
        (job(PARKED, WORKER, pace=PACE), "stalled"),
        (job(PARKED, WORKER, beside(THE_WAIT, "read", channels=(Channel("socket", outside=True),))), "stalled"),
        (job(PARKED, WORKER, beside(THE_WAIT, "lock", *EVENT_WAIT, timed=True)), "working"),
        (job(PARKED, stranger()), "idle"),
        (snapshot(process(PARKED), process(thread(20, "running", activity=COMPUTING), ppid=10)), "working"),
    ],
    ids=[
        "alone",
        "for Ctrl-C",
        "a fault",
        "in a step",
        "work is to set it",
        "a ticker looks at it",
        "a stranger",
        "a child",
    ],
)
def test_when_a_main_thread_is_parked(given, expected):
    assert diagnose(given).verdict == expected


@pytest.mark.parametrize(("listens", "expected"), [(True, "idle"), (False, "stalled")])
def test_an_unknown_supervisor_is_idle_if_its_workers_serve(listens, expected):
    script = "./serve.py:9:<module>"
    supervisor = thread(10, "lock", f"{SITE}/server/main.py:tend", script, timed=True, activity=TICKING)
    worker = thread(20, "poll", f"{SITE}/server/worker.py:run", script, channels=LISTENER if listens else OWN_PIPE)

    assert diagnose(snapshot(process(supervisor), process(worker, ppid=10, listens=listens))).verdict == expected


@pytest.mark.parametrize(("other", "rule"), [(stranger(), "stranger"), (beside(NOTHING), "fault")])
def test_a_child_is_not_ended_apart_from_a_parent_that_only_waits_for_it(other, rule):
    child = process(thread(20, "rlock", holder_gone=True), ppid=10)
    found = diagnose(snapshot(process(thread(10, "child", peers=(20,)), other), child))

    assert (found.rule, found.partial) == (rule, False)


@pytest.mark.parametrize(("call", "fault"), [("__enter__", "ring"), ("wait", "")])
def test_locks_of_multiprocessing_make_a_ring_if_no_thread_waits_for_anything_else(call, fault):
    def waiter(tid, function):
        frames = (f"multiprocessing/synchronize.py:{function}", "./job.py:3:work")
        return thread(tid, "semaphore", *frames, semaphore=tid, peers=(10, 20))

    found = diagnose(snapshot(process(waiter(10, "__enter__"), beside(NOTHING)), process(waiter(20, call), ppid=10)))

    assert found.fault == fault


@pytest.mark.parametrize(("history", "fault"), [((Event("fork", 20, 300, threads=2),), "fork"), ((), "")])
def test_a_forked_child_that_waits_alone_has_a_fault_if_its_parent_had_threads(history, fault):
    child = process(thread(20, "lock", *QUEUE_GET), ppid=10, forked=True)

    assert (
        diagnose(snapshot(process(thread(10, "child", peers=(20,)), beside(NOTHING)), child, history=history)).fault
        == fault
    )


def test_a_parent_that_only_reads_a_heartbeat_does_not_hide_its_childs_fault():
    output = (Channel("pipe", "pipe:[1]", (20,), far="pipe:[1]", output=True),)
    parent = process(thread(10, "read", channels=output, activity=Activity(0, None, 0)))
    child = process(thread(20, "rlock", holder_gone=True), beside(NOTHING, tid=21), ppid=10)
    found = diagnose(snapshot(parent, child))

    assert (found.verdict, found.stuck) == ("hung", (20,))


def test_a_users_signature_that_claims_a_fault_ends_nothing(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "{format: 1, id: mine, family: mine, priority: 99, fault: true, summary: It waits., remedy: Do not.,"
        " threads: [{main: true}], example: {threads: [{wait: lock}]}}"
    )
    found = diagnose(JOBS["no-fault"], Catalogue([tmp_path]))

    assert (found.findings[0].id, found.verdict, found.fault) == ("mine", "stalled", "")
