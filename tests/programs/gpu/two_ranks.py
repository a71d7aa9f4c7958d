"""Two ranks of DistributedDataParallel over NCCL, or with DEVICE=cpu over gloo: two_ranks.py CASE."""

import contextlib
import queue
import sys

import torch
import torch.distributed as distributed
from devices import LONG_STEP, QUIET_SECONDS
from training import Training

ODD_STEP, STEPS = 20, 30


def hang_rank_starves(training):
    for step in range(STEPS):
        if (training.rank, step) == (1, ODD_STEP):
            queue.Queue().get()
        training.step()


def hang_rank_drops_batch(training):
    for step in range(STEPS):
        try:
            if (training.rank, step) == (1, ODD_STEP):
                training.run_out_of_memory()
            training.step()
        except RuntimeError as error:
            print(f"Batch {step} is dropped: {error}", flush=True)
    distributed.barrier()


def hang_one_rank_reduces(training):
    for step in range(STEPS):
        metric = torch.full([1], training.step(), device=training.device)
        if (training.rank, step) == (0, ODD_STEP):
            distributed.all_reduce(metric)
            metric.item()


def hang_both_receive(training):
    activations, peer = torch.rand(1 << 20, device=training.device), 1 - training.rank
    for step in range(STEPS):
        if training.rank == 0 and step != ODD_STEP:
            distributed.send(activations, peer)
            distributed.recv(activations, peer)
        else:
            distributed.recv(activations, peer)
            distributed.send(activations, peer)
        activations.sum().item()


def hang_barrier_after_oom(training):
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(distributed.barrier)
        for step in range(STEPS):
            if (training.rank, step) == (1, ODD_STEP):
                training.run_out_of_memory()
            training.step()


def ok_one_rank_evaluates(training):
    for step in range(LONG_STEP + 20):
        if (training.rank, step) == (0, LONG_STEP):
            training.evaluate(QUIET_SECONDS)
        training.step()


if __name__ == "__main__":
    globals()[sys.argv[1]](Training(distributed=True))
    distributed.destroy_process_group()
