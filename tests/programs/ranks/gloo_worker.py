"""One rank of a gloo job, under any launcher. The argument says what rank 1 does at the third step."""

import os
import sys

import torch
import torch.distributed as dist
from faults import evaluate, skip_batch

FAULT = sys.argv[1]
NAMES = [("RANK", "WORLD_SIZE"), ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")]
RANK, SIZE = next((int(os.environ[rank]), int(os.environ[size])) for rank, size in NAMES if rank in os.environ)


def train():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", rank=RANK, world_size=SIZE)
    for number in range(3):
        if RANK == 1 and number == 2:
            {"slow": evaluate, "skip": skip_batch, "oom": lambda: torch.ones(1 << 48)}[FAULT]()
        dist.all_reduce(torch.ones(8))
    dist.destroy_process_group()
    print("finished", flush=True)


train()
