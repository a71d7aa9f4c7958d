"""One of four gloo ranks. Rank 2 meets the fault that the first argument names, at the 904th collective."""

import os
import pickle
import queue
import signal
import sys
import time

import torch
import torch.distributed as distributed

FAULT, RANK = sys.argv[1], int(os.environ["RANK"])
LAST = 904


def go_astray():
    if FAULT == "skips":
        queue.Queue().get()  # skips
    elif FAULT == "mismatch":
        distributed.broadcast(torch.ones(8), 0)  # mismatch
    elif FAULT == "dies":
        if not os.fork():  # A loader's worker keeps the rank's sockets open, so that its peers notice nothing.
            queue.Queue().get()
        time.sleep(5)
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        time.sleep(float(os.environ["QUIET_SECONDS"]))


def settled_trace():
    """gloo wakes the caller of a collective before it records that the collective has finished."""
    while True:
        trace = torch._C._distributed_c10d._dump_fr_trace()
        if all(entry["retired"] for entry in pickle.loads(trace)["entries"] if entry["collective_seq_id"] < LAST):
            return trace
        time.sleep(0.01)


def dump():
    with open(f"draft{RANK}", "wb") as file:
        file.write(settled_trace())
    os.rename(file.name, f"trace_{RANK}")
    time.sleep(1000)


distributed.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=RANK, world_size=4)
for number in range(1, LAST + 1):
    if FAULT == "dumps" and number == LAST:
        if RANK != 2:
            distributed.all_reduce(torch.ones(4), async_op=True)
        dump()
    if number == LAST and RANK == 2:
        go_astray()
    distributed.all_reduce(torch.ones(4))  # waits
distributed.destroy_process_group()
