"""Rank 0 is in an all_reduce that rank 1 has skipped, but this group's timeout is short, and the job carries on."""

import datetime
import multiprocessing
import os

import stage
import torch
import torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"


def run_rank(rank, roll_called):
    dist.init_process_group("gloo", f"file://{os.path.abspath('rendezvous')}", rank=rank, world_size=2)
    roll_call = dist.new_group(timeout=datetime.timedelta(seconds=stage.QUIET_SECONDS))
    if rank == 0:
        try:
            stage.quiet()
            dist.all_reduce(torch.ones(1), group=roll_call)
        except RuntimeError:
            roll_called.set()
    roll_called.wait()
    dist.destroy_process_group()


context = multiprocessing.get_context("fork")
roll_called = context.Event()
peer = context.Process(target=run_rank, args=(1, roll_called))
peer.start()
run_rank(0, roll_called)
peer.join()
assert peer.exitcode == 0
