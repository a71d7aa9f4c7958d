"""One row of the verdict rules at a time."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.merge import Merger
from hangdoc.model.memory import OomEvent
from hangdoc.model.snapshot import Activity, Channel, Event, Gpu
from tests.diagnose.snapshots import process, snapshot, thread

EVENT_WAIT = ("threading.py:wait", "threading.py:wait", "./job.py:3:serve")
QUEUE_GET = ("threading.py:wait", "queue.py:get", "./job.py:3:train")
STEP = ("tensorflow/python/eager/execute.py:quick_execute", "./job.py:9:train")
ALL_REDUCE = ("torch/distributed/distributed_c10d.py:all_reduce", "./train.py:40:step")
STARTED = "threading.py:_bootstrap"
TICKING, COMPUTING = Activity(ran=0), Activity(ran=0, computed=0)


def verdict(*processes, **facts):
    return diagnose(snapshot(*processes, **facts)).verdict


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (thread(11, "lock"), "hung"),
        (thread(11, "running", activity=COMPUTING), "working"),
        (thread(11, "running", activity=Activity(0, 0, None, spinning=True)), "stalled"),
        (thread(11, "sleep", timed=True), "idle"),
        (thread(11, "sleep", timed=True, activity=TICKING), "stalled"),
        (thread(11, "lock", "threading.py:wait", "tqdm/_monitor.py:run", timed=True, activity=TICKING), "hung"),
        (thread(11, "running", "tqdm/_monitor.py:run", activity=COMPUTING), "working"),
        (thread(11, "read", channels=(Channel("listener", outside=True),)), "idle"),
        (thread(11, "read", channels=(Channel("socket", outside=True),)), "stalled"),
        (thread(11, "disk"), "stalled"),
    ],
)
def test_an_ownerless_wait_depends_on_every_other_thread(other, expected):
    assert verdict(process(thread(10, "lock", *QUEUE_GET), other)) == expected


def test_a_deadlock_needs_two_looks_but_not_the_stall():
    ring = process(
        thread(10, "mutex", holder=11), thread(11, "mutex", holder=10), thread(12, "running", activity=COMPUTING)
    )

    assert verdict(ring, observed=1) == "deadlocked"
    assert verdict(ring, observed=0, since_last_look=None) == "working"
    assert (
        verdict(
            replace(ring, threads=(*ring.threads[:1], thread(11, "mutex", holder=10, activity=TICKING))), observed=1
        )
        == "working"
    )


@pytest.mark.parametrize(
    ("frames", "caught", "expected"),
    [
        (QUEUE_GET, "ALRM", "stalled"),
        (QUEUE_GET, "USR1", "hung"),
        (QUEUE_GET, "TERM", "hung"),
        (EVENT_WAIT, "USR1", "stalled"),
        (EVENT_WAIT, "TERM", "stalled"),
        (EVENT_WAIT, "INT", "hung"),
    ],
)
def test_signals_that_can_wake_the_main_thread(frames, caught, expected):
    assert verdict(process(thread(10, "lock", *frames), catches=(caught,))) == expected


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [(Gpu(), "stalled"), (Gpu(True), "stalled"), (Gpu(False, 10), "stalled"), (Gpu(False, 60), "hung")],
)
def test_an_accelerator_counts_until_it_was_seen_idle_for_the_stall(gpu, expected):
    assert verdict(process(thread(10, "futex", *STEP), devices=("accelerator",), gpu=gpu)) == expected


def test_a_process_that_is_not_waited_on_hides_no_hang():
    other = process(thread(20, "running", activity=COMPUTING), ppid=10)

    assert verdict(process(thread(10)), other) == "stalled"
    assert verdict(process(thread(10, "rlock", holder_gone=True)), other) == "hung"


def ranks(**facts):
    launcher = process(thread(10, "child", peers=(20, 30, 40, 50)), python=None, name="sh")
    waiting = [process(thread(20 + 10 * n, "futex", *ALL_REDUCE), ppid=10, rank=n, **facts) for n in range(3)]
    return launcher, *waiting, process(thread(50, "lock", "./train.py:88:save"), ppid=10, rank=3)


def test_the_odd_rank_is_named():
    diagnosis = diagnose(snapshot(*ranks(world_size=4)))

    assert (diagnosis.verdict, diagnosis.partial, diagnosis.findings[0].family) == ("hung", False, "collective-stall")
    assert (
        diagnosis.ranks == "ranks 0\N{EN DASH}2 wait in `all_reduce` at train.py:40; rank 3 is in `save` at train.py:88"
    )


@pytest.mark.parametrize("facts", [{"world_size": 5}, {"outside_sockets": True}, {"devices": ("infiniband",)}])
def test_ranks_that_may_wait_for_one_out_of_view_are_spared(facts):
    assert diagnose(snapshot(*ranks(**facts))).stuck == (50,)


def test_merged_folders_keep_equal_pids_apart_and_prove_no_hang():
    parts = [
        snapshot(process(thread(10, "futex", *ALL_REDUCE), rank=n, world_size=2, outside_sockets=True)) for n in (0, 1)
    ]
    merger = Merger()
    for part in parts:
        merger.add(part)
    merged = merger.snapshot()

    assert [(each.rank, each.inner_pid or each.pid) for each in merged.processes] == [(0, 10), (1, 10)]
    assert len({each.pid for each in merged.processes}) == 2
    assert diagnose(merged).verdict == "stalled"


class TestAfterAFailedAllocation:
    FAILURE = (OomEvent("error", age=100),)
    FEEDER = thread(11, "lock", "./job.py:5:feed", STARTED, timed=True, daemon=False, activity=TICKING)
    EXITING = process(thread(10, "shutdown", "threading.py:_shutdown"), FEEDER)
    TRACKER = thread(11, "sleep", "./job.py:5:track", STARTED, timed=True, daemon=True, activity=TICKING)

    @pytest.mark.parametrize(
        ("event", "expected"),
        [
            (Event("exception", 10, 100, out_of_memory=True), "hung"),
            (Event("exit", 10, 90, status=1), "hung"),
            (Event("exit", 10, 90, status=0), "stalled"),
            (Event("exception", 10, 90), "stalled"),
        ],
    )
    def test_timers_stop_counting_only_in_an_exit_on_it(self, event, expected):
        assert verdict(self.EXITING, oom=self.FAILURE, history=(event,)) == expected

    def test_an_exit_long_after_it_is_an_ordinary_one(self):
        old = (OomEvent("error", age=280),)

        assert verdict(self.EXITING, oom=old, history=(Event("exit", 10, 90, status=1),)) == "stalled"

    def test_a_thread_that_has_just_woken_is_not_taken_for_blocked(self):
        exiting = process(self.EXITING.threads[0], replace(self.FEEDER, wait=replace(self.FEEDER.wait, kind="running")))

        assert verdict(exiting, history=(Event("exception", 10, 100, out_of_memory=True),)) == "stalled"

    @pytest.mark.parametrize(
        ("main_ran", "died", "expected"), [(110, True, "hung"), (110, False, "stalled"), (90, True, "stalled")]
    )
    def test_a_tracker_stops_counting_if_nobody_can_have_caught_it(self, main_ran, died, expected):
        job = process(thread(10, "futex", *STEP, activity=Activity(ran=main_ran)), self.TRACKER)
        history = (Event("thread-exception", 10, 100, out_of_memory=True),) * died

        assert verdict(job, oom=self.FAILURE, history=history) == expected


def test_a_death_long_before_the_hang_is_only_suspected():
    waiting = process(thread(10, "read", activity=Activity(moved=100), channels=(Channel("pipe", peers=(10,)),)))
    certainties = [
        next(f.certainty for f in diagnose(snapshot(waiting, history=(death,))).findings if f.family == "dead-worker")
        for death in (Event("death", 20, age, "SIGKILL", parent=10) for age in (101, 9000))
    ]

    assert certainties == ["matched", "suspected"]
