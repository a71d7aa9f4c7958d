"""Rank 1 skips a barrier, or with no fault, comes to it late: once after a sleep, and once after computing."""

import os
import sys
import time

import cluster
import work

cluster.start()
KIND = sys.argv[1]


def train():
    import ray.train.collective

    is_first = ray.train.get_context().get_world_rank() == 0
    if KIND == "torch":
        from torch.distributed import barrier
    else:
        barrier = ray.train.collective.barrier
    for delay in (lambda: time.sleep(work.QUIET_SECONDS), work.start_slowly):
        if not is_first and work.HANGS:
            return
        if not is_first:
            delay()
        barrier()  # It hangs here.


if __name__ == "__main__":
    from ray.train import RunConfig, ScalingConfig

    if KIND == "torch":
        from ray.train.torch import TorchTrainer as Trainer
    else:
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer as Trainer

    place = RunConfig(storage_path=os.getcwd())
    Trainer(train, scaling_config=ScalingConfig(num_workers=2), run_config=place).fit()
    print("finished")
