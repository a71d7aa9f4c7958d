"""Which jobs that move are slow, and what is blamed."""

import pytest
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.model.snapshot import Computing, Frame, Gpu, Pace, Profile, Share, Slowdown, Throttle
from tests.diagnose.snapshots import snapshot, thread
from tests.diagnose.verdict.test_bystanders import COMPUTING, SITE, process


def own(function, line=1):
    return Frame("python", function, "/work/train.py", line)


def library(path, function):
    return Frame("python", function, f"{SITE}/{path}", 1)


STEP, LOG, READ = (own("forward"), own("train", 2)), (own("log"), own("train", 3)), (own("read"), own("train", 4))
ALL_REDUCE = (library("torch/distributed/distributed_c10d.py", "all_reduce"), own("train", 5))
BACKWARD = (library("torch/autograd/graph.py", "_engine_run_backward"), own("train", 6))
NEXT_BATCH = (library("torch/utils/data/dataloader.py", "_try_get_data"), own("train", 7))
LOADING = (own("__getitem__"), library("torch/utils/data/_utils/fetch.py", "fetch"))
HEARTBEAT = (own("heartbeat"), Frame("python", "run", "/usr/lib/python3.11/threading.py", 1))
PACE = Pace("step", step=900, rate=1, longest=1, current=0.1)
ENDLESS = replace(thread(10, "running", "./job.py:3:solve", activity=COMPUTING), computing=Computing(1900, 1900))


def profile(main, workers=(), **figures):
    shares = (tuple(Share(*each) for each in dict(stacks).items()) for stacks in (main, workers))
    return Profile(60, *shares, **{"seconds": 600} | figures)


def stepping(now, before=None, pid=10, pace=PACE, **facts):
    pace = replace(pace, slowdown=Slowdown(700, 200, 0.1, 1.0, before) if before else None)
    return process(thread(pid, "running", "./job.py:3:train", activity=COMPUTING), pace=pace, profile=now, **facts)


def ranks(*mains, before=None, **figures):
    each = (
        stepping(profile(main, **figures), before, 11 + rank, rank=rank, world_size=len(mains), ppid=10)
        for rank, main in enumerate(mains)
    )
    shell = replace(process(thread(10, "child", peers=tuple(range(11, 11 + len(mains))))), python=None)
    return snapshot(shell, *each)


USUAL, WAITS, HIDDEN = profile({STEP: 1}, {HEARTBEAT: 1}), {ALL_REDUCE: 0.9, STEP: 0.1}, {BACKWARD: 0.9, STEP: 0.1}
LOGGING, READING = profile({LOG: 0.9, STEP: 0.1}), {READ: 0.9, STEP: 0.1}
JOBS = {
    "endless-computing": snapshot(process(ENDLESS)),
    "straggler": ranks(WAITS, READING, WAITS),
    "slower-steps": snapshot(stepping(LOGGING, USUAL)),
}


def blamed(given):
    return [each.function for each in diagnose(given).findings[0].culprits]


def test_the_added_time_is_what_a_line_has_gained():
    found = diagnose(snapshot(stepping(profile({LOG: 0.8, STEP: 0.2}), USUAL)))

    assert found.findings[0].summary == (
        "Since step 200 a step takes 1 s, up from 0.1 s. 89% of the added time is in log (train.py:1)."
    )
    assert [(row.before, row.after) for row in found.time_spent] == [(0, 0.8), (0.1, 0.2)]


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (profile({(own(name), *LOG): 0.3 for name in "abc"} | {STEP: 0.1}), ["log"]),
        (profile({NEXT_BATCH: 0.9, STEP: 0.1}, {HEARTBEAT: 1, LOADING: 1}), ["__getitem__", "train"]),
        (profile({NEXT_BATCH: 0.9, STEP: 0.1}, {HEARTBEAT: 1}), ["train"]),
        (profile({LOG: 0.9, STEP: 0.1}, {LOADING: 1}), ["log"]),
    ],
    ids=["spread over helpers", "a loader's worker", "not a heartbeat", "not a worker that is not waited for"],
)
def test_the_function_that_is_blamed(now, expected):
    assert blamed(snapshot(stepping(now, USUAL))) == expected


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"queued": 0.85}, "for a processor"),
        ({"on_disk": 0.9}, "for a disk"),
        ({"on_disk": 0.9, "faults": 300}, "swap"),
    ],
)
def test_the_machine_is_named_only_if_it_has_changed(figures, words):
    def summary(before):
        return diagnose(snapshot(stepping(profile({STEP: 1}, **figures), before))).findings[0].summary

    assert words in summary(USUAL)
    assert words not in summary(replace(USUAL, **figures))


@pytest.mark.parametrize(
    "given",
    [ranks(WAITS, READING), ranks(HIDDEN, READING, before=USUAL), ranks({LOG: 1}, READING, {LOG: 1}, before=USUAL)],
    ids=["in a collective", "in the backward pass", "for their cards"],
)
def test_the_rank_that_the_others_wait_for_is_named(given):
    assert diagnose(given).findings[0].summary.startswith("Rank 1 holds up the others")
    assert blamed(given) == ["read"]


def test_ranks_that_slow_down_together_have_no_straggler():
    assert diagnose(ranks(WAITS, WAITS, WAITS, before=USUAL)).rule == "slower-steps"


@pytest.mark.parametrize(
    "given",
    [
        ranks(WAITS, WAITS),
        ranks(WAITS, READING, seconds=200),
        ranks(HIDDEN, READING),
        ranks(WAITS, READING, READING),
        snapshot(stepping(LOGGING, USUAL, pace=replace(PACE, counter="served", open_ended=True))),
        snapshot(stepping(LOGGING, USUAL, pace=replace(PACE, counter="n", awaited_outside=True))),
        snapshot(stepping(LOGGING, USUAL, pace=replace(PACE, open_ended=True), listens=True)),
        snapshot(stepping(LOGGING, USUAL, pace=replace(PACE, in_loop=False))),
        snapshot(process(replace(ENDLESS, computing=Computing(1900, 100)))),
        snapshot(process(ENDLESS, pace=PACE)),
        snapshot(process(ENDLESS, pace=replace(PACE, current=1900, since_work=1))),
        snapshot(process(ENDLESS), since_progress_mark=1),
    ],
    ids=[
        "all wait alike",
        "a rank that is late for a short while",
        "ranks that only differ",
        "one rank waits",
        "a worker of a queue",
        "a consumer",
        "a server's batcher",
        "after the loop",
        "varied places",
        "steps in one place",
        "a long evaluation",
        "progress appears",
    ],
)
def test_these_are_not_slow(given):
    assert diagnose(given).verdict == "working"


def test_an_overdue_step_may_compute_anywhere():
    varied = replace(ENDLESS, computing=Computing(1900, 0))

    assert diagnose(snapshot(process(varied, pace=replace(PACE, current=1900, since_work=1900)))).verdict == "slow"


@pytest.mark.parametrize("rule", JOBS)
def test_a_graver_verdict_comes_first(rule):
    assert diagnose(replace(JOBS[rule], since_progress_mark=100)).verdict == "stalled"


@pytest.mark.parametrize(
    ("busy", "megahertz", "is_named"),
    [(True, 345, True), (None, 345, True), (True, 1755, False), (False, 345, False)],
    ids=["throttled", "perhaps busy", "held back as any card at full load", "not in use"],
)
def test_a_throttled_card_is_named_only_if_it_can_explain_the_slowdown(busy, megahertz, is_named):
    slowed = stepping(profile({STEP: 1}), USUAL, gpu=Gpu(busy, throttle=Throttle("heat", megahertz, 1980)))

    (finding,) = diagnose(snapshot(slowed)).findings

    assert ("of 1,980 MHz, because it is too hot" in finding.summary) == is_named
    assert "forward" in finding.summary
