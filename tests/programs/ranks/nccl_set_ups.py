"""One of three ranks, in the set-up that the first argument names. Rank 1 stays away from the last call."""

import ctypes
import os
import queue
import sys

import torch
import torch.distributed as distributed
from nccl_group import Group

RANK, WORLD = int(os.environ["RANK"]), [0, 1, 2]
IS_PRESENT = RANK != 1


def train(group, steps=20):
    for _ in range(steps):
        group.all_reduce()


def train_and_hang(group, steps=20):
    train(group, steps)
    if IS_PRESENT:
        group.all_reduce(ends=False)


def join_gloo(store="store"):
    distributed.init_process_group("gloo", "file://" + os.path.abspath(store), rank=RANK, world_size=len(WORLD))


def plain():
    train_and_hang(Group("0", WORLD, RANK))


def gloo_beside():
    """The default group has both backends, as with `cpu:gloo,cuda:nccl`, and a side group has gloo alone."""
    join_gloo()
    side = distributed.new_group(WORLD)
    for _ in range(30):
        distributed.all_reduce(torch.ones(1))
    distributed.barrier(side)
    plain()


def blocking_wait():
    train_and_hang(Group("0", WORLD, RANK, has_watchdog=False))


def batch_isend_irecv():
    group = Group("0", WORLD, RANK)
    ring = [("send", (RANK + 1) % 3), ("recv", (RANK - 1) % 3)]
    for _ in range(20):
        group.batch_isend_irecv(*ring)
        group.all_reduce()
    if IS_PRESENT:
        group.batch_isend_irecv(*ring, ends=False)


def captured_in_a_graph():
    group = Group("0", WORLD, RANK)
    train(group, 4)
    group.capture_coalesced()
    train_and_hang(group, 15)


def captured_just_before():
    group = Group("0", WORLD, RANK)
    train(group, 19)
    group.capture_coalesced()
    train_and_hang(group, 0)


def group_made_anew():
    train(Group("0", WORLD, RANK), 30)
    plain()


def group_made_anew_and_never_called():
    train(Group("0", WORLD, RANK), 30)
    train_and_hang(Group("0", WORLD, RANK), 0)


def pipeline():
    """Rank 0 waits for rank 2, which waits for rank 1 in a group that counts them as 1 and 0."""
    world = Group("0", WORLD, RANK)
    train(world)
    if RANK == 0:
        world.transfer("recv", 2, ends=False)
    else:
        pair = Group("1", [1, 2], RANK)
        if IS_PRESENT:
            pair.transfer("recv", 1, ends=False)


def gloo_made_anew():
    for fold in range(2):
        join_gloo(f"store{fold}")
        for step in range(6):
            if (fold, step, IS_PRESENT) == (1, 3, False):
                return
            distributed.all_reduce(torch.ones(1))
        distributed.destroy_process_group()


store = distributed.TCPStore("127.0.0.1", 29500, len(WORLD), is_master=RANK == 0)  # Real ranks keep this connection.
driver = ctypes.CDLL("./libcuda.so.1")
driver.cuInit(b"/dev/nvidia0")
globals()[sys.argv[1]]()
if IS_PRESENT:
    driver.cuCtxSynchronize(ctypes.c_long(10**9))
queue.Queue().get()
