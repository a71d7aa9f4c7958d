"""A gloo rank. At the launcher's first attempt, rank 1 never comes to the barrier: it `waits` or `dies`."""

import os
import queue
import signal
import sys
import time

import torch.distributed

attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT") or os.environ.get("SLURM_RESTART_COUNT", "0")
rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/store{attempt}", rank=rank, world_size=3)
if (attempt, rank) == ("0", 1):
    if sys.argv[1] == "waits":
        queue.Queue().get()
    if not os.fork():  # The child keeps its sockets open, so that the others notice nothing.
        time.sleep(1000)
    time.sleep(3)
    os.kill(os.getpid(), signal.SIGKILL)
torch.distributed.barrier()
os.write(1, f"finished attempt {attempt}\n".encode())
torch.distributed.destroy_process_group()
