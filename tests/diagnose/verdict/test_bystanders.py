"""Whatever is live may be the waker until it is shown to be a bystander. Each row that ends a job has a twin."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.model.reach import Handler, Reach
from hangdoc.model.snapshot import Activity, Alarm, Channel, Event, Frame
from tests.diagnose import snapshots
from tests.diagnose.snapshots import snapshot, thread

SITE = "/env/lib/python3.12/site-packages"
QUEUE_GET = ("threading.py:wait", "queue.py:get", "./job.py:3:train")
EVENT_WAIT = ("threading.py:wait", "threading.py:wait", "./job.py:3:serve")
STEP = (
    f"{SITE}/tensorflow/libtensorflow_cc.so!Executor::Run()",
    f"{SITE}/tensorflow/execute.py:run",
    "./job.py:9:train",
)
TICKING, COMPUTING = Activity(ran=0), Activity(ran=0, computed=0)
NOTHING, THE_WAIT = Reach(), Reach(threads=(10,))
DEATH = Event("thread-exception", 10, 300, reach=THE_WAIT)
LISTENER = (Channel("listener", outside=True),)
OWN_PIPE = (Channel("pipe", "pipe:[1]", (10,), far="pipe:[1]"),)


def process(*threads, **facts):
    sought = (replace(each, sought=True) for each in threads)
    return snapshots.process(*sought, **{"handlers": (), "unwound": True} | facts)


def beside(reach, kind="sleep", *frames, activity=TICKING, tid=11, **wait):
    wait = {"timed": kind == "sleep"} | wait
    return replace(thread(tid, kind, *frames, activity=activity, daemon=True, **wait), reach=reach)


def verdict(*processes, **facts):
    """A thread that could have ended the wait has died, so the job is hung unless something else may end it."""
    return diagnose(snapshot(*processes, **{"history": (DEATH,)} | facts)).verdict


@pytest.mark.parametrize(
    ("state", "spared_as"),
    [
        ({}, "stalled"),
        ({"kind": "running", "activity": COMPUTING}, "working"),
        ({"kind": "read", "channels": LISTENER}, "idle"),
        ({"kind": "read", "channels": (Channel("socket", outside=True),), "activity": Activity(0, None, 0)}, "working"),
    ],
    ids=["a timer", "computing", "listening", "traffic"],
)
def test_a_thread_speaks_for_the_job_only_if_it_may_reach_the_wait(state, spared_as):
    reaches = (NOTHING, THE_WAIT, None, Reach(signals=True))
    found = [verdict(process(thread(10, "lock", *QUEUE_GET), beside(reach, **state))) for reach in reaches]

    assert found == ["hung", spared_as, spared_as, spared_as]


@pytest.mark.parametrize(("reach", "expected"), [(Reach(threads=(12,)), "stalled"), (NOTHING, "hung")])
def test_waking_is_transitive(reach, expected):
    relay = beside(THE_WAIT, "lock", tid=12, activity=None)

    assert verdict(process(thread(10, "lock", *QUEUE_GET), relay, beside(reach))) == expected


def test_reach_says_nothing_of_a_wait_that_began_after_it_was_read():
    job = process(thread(10, "lock", *QUEUE_GET), beside(NOTHING))

    assert verdict(replace(job, threads=(replace(job.threads[0], sought=False), job.threads[1]))) == "stalled"


@pytest.mark.parametrize(
    ("main", "waker", "bystander"),
    [
        (thread(10, "futex", *STEP), Reach(packages=("tensorflow",)), Reach(packages=("psutil",), native=True)),
        (thread(10, "futex", "/home/me/libown.so!await_it"), Reach(packages=("own",), native=True), NOTHING),
        (thread(10, "read", channels=OWN_PIPE), Reach(ends=("pipe:[1]",)), Reach(ends=("pipe:[2]",))),
        (thread(10, "semaphore", semaphore=7, peers=(10,)), Reach(semaphores=(7,)), Reach(semaphores=(8,))),
        (thread(10, "file-lock", peers=(10,)), Reach(unlocks=True), NOTHING),
    ],
    ids=["a framework", "the user's own library", "a pipe", "a semaphore", "a file lock"],
)
def test_each_kind_of_wait_has_its_own_objects(main, waker, bystander):
    assert verdict(process(main, beside(waker))) == "stalled"
    assert verdict(process(main, beside(bystander))) in ("hung", "deadlocked")


@pytest.mark.parametrize(
    ("inferred", "reach", "expected"),
    [(True, THE_WAIT, "stalled"), (True, None, "stalled"), (True, NOTHING, "deadlocked"), (False, None, "deadlocked")],
)
def test_only_a_verified_owner_stands_alone(inferred, reach, expected):
    assert verdict(process(thread(10, "lock", holder=10, inferred=inferred), beside(reach))) == expected


@pytest.mark.parametrize(
    ("frames", "name", "reach", "expected"),
    [
        (EVENT_WAIT, "TERM", THE_WAIT, "stalled"),
        (EVENT_WAIT, "TERM", NOTHING, "hung"),
        (EVENT_WAIT, "TERM", Reach(exits=True), "stalled"),
        (QUEUE_GET, "TERM", Reach(exits=True), "hung"),
        (QUEUE_GET, "USR1", Reach(exits=True), "hung"),
        (QUEUE_GET, "USR1", Reach(raises=True), "stalled"),
        (QUEUE_GET, "USR1", None, "stalled"),
        (QUEUE_GET, "ALRM", Reach(exits=True), "stalled"),
        (QUEUE_GET, "ALRM", NOTHING, "hung"),
        (QUEUE_GET, "TERM", None, "stalled"),
        ((*QUEUE_GET[:2], f"{SITE}/keras/trainer.py:fit"), "TERM", None, "hung"),
    ],
)
def test_a_handler_counts_for_what_it_can_do(frames, name, reach, expected):
    job = process(thread(10, "lock", *frames), handlers=(Handler(name, reach),), catches=(name,))

    assert verdict(job) == expected


@pytest.mark.parametrize(("self_pipe", "expected"), [(True, "stalled"), (False, "hung")])
def test_any_handler_wakes_a_wait_on_a_pipe_that_signals_are_written_to(self_pipe, expected):
    main = thread(10, "poll", channels=(replace(OWN_PIPE[0], self_pipe=self_pipe),))

    assert verdict(process(main, handlers=(Handler("TERM", NOTHING),), catches=("TERM",))) == expected


def test_a_thread_that_polls_may_be_waiting_for_any_other_to_finish():
    main = thread(10, "lock", *QUEUE_GET, timed=True, activity=TICKING)

    assert verdict(process(main, beside(NOTHING, "running", activity=COMPUTING))) == "working"
    assert verdict(process(main, beside(NOTHING, "read", channels=LISTENER))) == "stalled"


@pytest.mark.parametrize(
    ("site", "expected"),
    [("./job.py:3:train", "hung"), (f"{SITE}/mlflow/utils/run_operations.py:wait", "stalled")],
)
def test_a_tracker_wakes_only_a_wait_inside_itself(site, expected):
    logger = beside(None, "lock", f"{SITE}/mlflow/utils/async_logging/logging_queue.py:_log_run_data", timed=True)

    assert verdict(process(thread(10, "lock", "threading.py:wait", site), logger)) == expected


def test_no_entry_covers_the_users_own_code():
    for folder, expected in ((SITE, "hung"), ("/home/me/project", "stalled")):
        monitor = beside(None, "lock", "threading.py:wait", f"{folder}/tqdm/_monitor.py:run", timed=True)

        assert verdict(process(thread(10, "lock", *QUEUE_GET), monitor)) == expected


@pytest.mark.parametrize(
    ("frame", "expected"), [("multiprocessing/spawn.py:_main", "idle"), ("./other.py:main", "hung")]
)
def test_a_worker_that_is_starting_may_come_to_share_a_semaphore_or_end_a_child(frame, expected):
    worker = process(thread(20, "sleep", "./job.py:1:<module>", frame, timed=True), ppid=10)

    assert verdict(process(thread(10, "semaphore", semaphore=7, peers=(10,))), worker) == expected
    assert verdict(process(thread(10, "child", peers=(30,))), worker, process(thread(30), ppid=10)) == expected


@pytest.mark.parametrize(("blind", "expected"), [(True, "stalled"), (False, "hung")])
def test_a_process_that_cannot_be_read_may_hold_the_pipe(blind, expected):
    other = process(thread(20, "unknown"), ppid=10, python=None, blind=blind)

    assert verdict(process(thread(10, "read", channels=OWN_PIPE)), other) == expected


@pytest.mark.parametrize(("has_peers", "expected"), [(False, "hung"), (True, "working")])
def test_a_native_thread_that_only_a_librarys_timer_wakes_makes_no_progress(has_peers, expected):
    def native(tid, function, activity, **facts):
        frames = (Frame("native", function, f"{SITE}/tensorflow/libtensorflow_cc.so"),)
        return replace(thread(tid, "futex", activity=activity, **facts), frames=frames)

    tuner = native(11, "Model::Model::OptimizeLoop()", TICKING, timed=True)
    loader = native(12, "Iterator::RunnerThread()", Activity(0, None, 0))
    peers = [native(13, "pollset_work", Activity())] * has_peers

    assert verdict(process(thread(10, "futex", *STEP), tuner, loader, *peers)) == expected


@pytest.mark.parametrize(
    ("call", "package", "tuner_ran", "expected"),
    [
        ("Iterator::~Iterator()", "tensorflow", None, "stalled"),
        ("Iterator::~Iterator()", "tensorflow", 99, "stalled"),
        ("Server::Shutdown()", "tensorflow", 99, "stalled"),
        ("Iterator::~Iterator()", "tensorflow", 30, "hung"),
        ("Iterator::~Iterator()", "another", 99, "hung"),
        ("Iterator::GetNext()", "tensorflow", 99, "hung"),
    ],
)
def test_a_teardown_may_wait_for_its_librarys_timer_until_that_has_come_round(call, package, tuner_ran, expected):
    frames = (f"{SITE}/{package}/library.so!{call}", "./job.py:9:train")
    main = thread(10, "futex", *frames, activity=Activity(100, 100, 100))
    loop = Frame("native", "Model::Model::OptimizeLoop()", f"{SITE}/tensorflow/libtensorflow_cc.so")
    tuner = replace(thread(11, "futex", activity=Activity(ran=tuner_ran), timed=True), frames=(loop,))

    assert verdict(process(main, tuner)) == expected


@pytest.mark.parametrize(
    ("due_in", "quiet", "expected"),
    [
        (100, 300, ("stalled", (10,))),
        (None, 300, ("stalled", (10,))),
        (400, 300, ("hung", (30,))),
        (None, 600, ("hung", (30,))),
    ],
)
def test_a_deadline_is_awaited_for_ten_stalls_and_then_its_part_is_ended_alone(due_in, quiet, expected):
    shell = process(thread(10, "child", peers=(20,)), python=None, handlers=None, name="sh")
    timer = process(thread(20, "signal"), python=None, handlers=None, name="timeout", ppid=10, alarm=Alarm(due_in))
    diagnosis = diagnose(snapshot(shell, timer, process(thread(30, "lock", *QUEUE_GET), ppid=20), observed=quiet))

    assert (diagnosis.verdict, diagnosis.stuck) == expected


def test_each_bystander_is_listed_with_its_reason():
    monitor = beside(None, "lock", f"{SITE}/tqdm/_monitor.py:run", tid=12, timed=True)
    job = process(thread(10, "lock", *QUEUE_GET), beside(NOTHING), monitor, handlers=(Handler("TERM", NOTHING),))
    dashboard = process(thread(20, "read", channels=LISTENER), ppid=10, name="tensorboard")

    assert [(each.who, each.reason) for each in diagnose(snapshot(job, dashboard)).bystanders] == [
        ("thread 11 of process 10", "cannot reach what the job waits for"),
        ("thread 12 of process 10", "is tqdm's, and waits to refresh slow bars"),
        ("The handler for SIGTERM of process 10", "ends no wait"),
        ("tensorboard (process 20)", "shares nothing with what the job waits for"),
    ]


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        (thread(10, "read", channels=OWN_PIPE), "stalled"),
        (thread(10, "futex"), "stalled"),
        (thread(10, "lock"), "hung"),
    ],
)
def test_a_compiled_handler_may_end_any_wait_but_one_on_a_python_object(main, expected):
    assert verdict(process(main, catches=("USR1",))) == expected


@pytest.mark.parametrize(
    ("poller", "quiet", "expected"),
    [(THE_WAIT, 300, ("working", False)), (THE_WAIT, 600, ("stalled", True)), (NOTHING, 300, ("hung", False))],
)
def test_work_that_a_waker_may_poll_for_is_reported_late_and_never_counts_towards_kill_after(poller, quiet, expected):
    worker = beside(NOTHING, "running", tid=12, activity=COMPUTING)
    job = process(thread(10, "lock", *QUEUE_GET), beside(poller), worker)
    diagnosis = diagnose(snapshot(job, observed=quiet, history=(DEATH,)))

    assert (diagnosis.verdict, diagnosis.still_works) == expected


@pytest.mark.parametrize(
    ("reach", "expected"), [(Reach(children=(20,)), ("stalled", False)), (NOTHING, ("hung", False))]
)
def test_an_alarm_whose_handler_holds_the_child_is_a_deadline_on_it(reach, expected):
    parent = process(thread(10, "child", peers=(20,)), handlers=(Handler("ALRM", reach),), catches=("ALRM",))
    diagnosis = diagnose(snapshot(parent, process(thread(20, "lock", *QUEUE_GET), ppid=10)))

    assert (diagnosis.verdict, diagnosis.partial) == expected


@pytest.mark.parametrize("holder", [11, None])
def test_a_ring_in_a_process_that_a_bystander_reads_counts_whether_or_not_a_holder_is_known(holder):
    main, child = thread(10, "rwlock", holder=holder), process(thread(20, "rlock", holder=20), ppid=10)
    reader = beside(NOTHING, "read", tid=12, activity=None, channels=(Channel("pipe", "", (10, 20)),))
    stuck, twin = (
        diagnose(snapshot(process(main, other, reader), child))
        for other in (beside(THE_WAIT, "lock", activity=None), beside(THE_WAIT, "running", activity=COMPUTING))
    )

    assert (stuck.verdict, stuck.aside) == ("deadlocked", False)
    assert twin.aside, "the main thread's waker works, so the child's ring is only reported"
