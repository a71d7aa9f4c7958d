"""From a recorder's entries to the rank at fault, where an entry is not simply a call.

The heavy suite does the same on PyTorch's real recorder.
"""

import pytest

from hangdoc.diagnose.collectives.join import Ranks, join
from hangdoc.model.collectives import RankRecord
from hangdoc.parse.hangs.entries import Entry, group_records


def call(number, finished=True, title="nccl:all_reduce", group_id=0, group="0", elements=4):
    return [Entry(group_id, group, number, 0, title, False, finished, lambda: elements)]


def calls(count, **more):
    return [entry for number in range(1, count + 1) for entry in call(number, **more)]


def transfer(title, finished=False, number=1):
    return [Entry(0, "0", 3, number, f"nccl:{title}", True, finished, lambda: 4)]


def batch(*titles, finished=False):
    whole = Entry(0, "0", 3, 1, "nccl:coalesced", False, finished, lambda: 0)
    return [*(entry for title in titles for entry in transfer(title)), whole]


def rank(*runs, idle=False):
    entries = [entry for run in runs for entry in run]
    return RankRecord(tuple(group_records(entries, {"0": [0, 1]}, {0, 1} if idle else (), True, "nccl")))


def unwatched(*runs):
    return rank(*([entry._replace(finished=False) for entry in run] for run in runs), idle=True)


RENEWED = {"group_id": 2}
HUNG = {
    "no watchdog": (unwatched(calls(30)), unwatched(calls(29)), "rank-never-called", (1,)),
    "no watchdog, far ahead": (unwatched(calls(60)), unwatched(calls(29)), "rank-never-called", (1,)),
    "no watchdog, and sizes that may differ": (
        unwatched(call(1, title="nccl:all_to_all", elements=9), call(2)),
        unwatched(call(1, title="nccl:all_to_all")),
        "rank-never-called",
        (1,),
    ),
    "no watchdog, other calls": (
        unwatched(calls(4)),
        unwatched(calls(3), call(4, title="nccl:broadcast")),
        "collective-mismatch",
        (),
    ),
    "a launch that blocks": (
        rank(calls(3), call(4, False), idle=True),
        rank(calls(3), idle=True),
        "rank-never-called",
        (1,),
    ),
    "captured": (
        rank(call(1, False), call(2), call(3, False)),
        rank(call(1, False), call(2), idle=True),
        "rank-never-called",
        (1,),
    ),
    "captured last": (
        rank(call(1), call(2, False), call(3, False)),
        rank(call(1), call(2, False), idle=True),
        "rank-never-called",
        (1,),
    ),
    "made anew": (
        rank(calls(6), calls(3, **RENEWED), call(4, False, **RENEWED)),
        rank(calls(6), calls(3, **RENEWED)),
        "rank-never-called",
        (1,),
    ),
    "made anew, and not called": (rank(calls(6), call(1, False, **RENEWED)), rank(calls(6)), "rank-never-called", (1,)),
    "a batch": (rank(calls(3), batch("send 0->1", "recv 0<-1")), rank(calls(3)), "transfer-unmatched", (1,)),
    "both receive": (rank(transfer("recv 0<-1")), rank(transfer("recv 1<-0")), "transfer-unmatched", (0, 1)),
    "a receive, and a later send that finished": (
        rank(transfer("recv 0<-1"), transfer("send 0->1", True, 2), idle=True),
        rank(transfer("recv 1<-0", True), idle=True),
        "transfer-unmatched",
        (1,),
    ),
    "a faulty link": (rank(calls(3), call(4, False)), rank(calls(3), call(4, False)), "all-in-collective", ()),
}
HEALTHY = {
    "no watchdog": (unwatched(calls(30)), unwatched(calls(30))),
    "replaying a graph": (rank(call(1), call(2, False), idle=True),) * 2,
    "a batch that finished": (rank(calls(3), batch("send 0->1", finished=True)), rank(calls(3))),
    "a send with its receive": (rank(transfer("send 0->1")), rank(transfer("recv 1<-0"))),
    "a captured send": (rank(transfer("send 0->1"), transfer("send 0->1", True, 2)), rank(calls(3))),
    "a call in a group that was destroyed": (
        rank(calls(3), call(1, False, group_id=1, group="1"), calls(2, **RENEWED)),
        rank(calls(3), calls(2, **RENEWED)),
    ),
}


@pytest.mark.parametrize("case", HUNG)
def test_the_fault_and_its_rank_are_found(case):
    first, second, *expected = HUNG[case]

    assert list(join(Ranks({0: first, 1: second}))[:2]) == expected


@pytest.mark.parametrize("case", HEALTHY)
def test_what_only_looks_unfinished_is_no_fault(case):
    assert join(Ranks(dict(enumerate(HEALTHY[case])))) is None


def test_a_new_groups_first_call_is_not_compared_with_the_old_groups():
    early = rank(calls(3), call(1, False, "nccl:broadcast", **RENEWED))

    assert join(Ranks({0: early, 1: rank(calls(3))})).id == "rank-never-called"


def test_a_batch_that_is_still_being_made_is_no_mismatch():
    parts = call(1, False, "nccl:_broadcast_oop")
    whole = call(1, False, "nccl:ALLGATHER_coalesced")

    assert join(Ranks({0: rank(parts, whole), 1: rank(parts)})).id != "collective-mismatch"


def test_a_receive_from_a_dead_rank_names_it():
    assert join(Ranks({0: rank(transfer("recv 0<-1"))}, dead={1}))[:2] == ("rank-died", (1,))


def test_the_backends_of_one_group_are_joined_apart():
    def with_gloo(record):
        gloo = group_records(calls(9, title="gloo:all_reduce"), {"0": []}, (), True, "gloo")
        return RankRecord((*record.groups, *gloo))

    records = {0: with_gloo(rank(calls(3), call(4, False))), 1: with_gloo(rank(calls(3)))}

    assert join(Ranks(records))[:2] == ("rank-never-called", (1,))
