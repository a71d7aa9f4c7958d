"""Measures the time and memory that it takes to read what a blocked job's threads can reach.

    python benchmarks/reach.py [--runs 3] [--keras PYTHON] [--torch PYTHON] [--packages FOLDER]

Each PYTHON must be able to import that framework, wandb, mlflow and tensorboardX, from `--packages` if need be. The
trackers run offline, and as in a real watch their threads and the main one are not walked. Times are medians of
processor time, and each reading is made in a new process.
"""

import argparse
import multiprocessing
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hangdoc.capture.cpython.reach.read import read_reach
from hangdoc.capture.process import look_at
from hangdoc.capture.sharing import Sharing
from hangdoc.diagnose.threads.job import Job
from hangdoc.linux import procfs
from hangdoc.model.snapshot import Snapshot

BLOCK = """
import queue
print("ready", flush=True)
queue.Queue().get()
"""
THREADS = """
import threading
never = threading.Event()
for _ in range({count}):
    threading.Thread(target=never.wait).start()
"""
OBJECTS = """
import threading, time
class Item: pass
def keep(items): time.sleep(3600)
threading.Thread(target=keep, args=([Item() for _ in range({count})],)).start()
"""
KERAS = """
import keras, numpy
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(numpy.ones((8, 2)), numpy.ones(8), verbose=0)
"""
TORCH = """
import torch
model = torch.nn.Linear(2, 1)
model(torch.ones(2)).sum().backward()
"""
TRACKERS = """
import mlflow, tensorboardX, wandb
wandb.init(project="benchmark").log({"loss": 1.0})
mlflow.set_tracking_uri("mlruns")
mlflow.start_run(log_system_metrics=True)
mlflow.log_metric("loss", 1.0, synchronous=False)
writer = tensorboardX.SummaryWriter("runs")
writer.add_scalar("loss", 1.0, 0)
import threading, time
def beat():
    while True:
        time.sleep(3600)
        print(len(model.weights if hasattr(model, "weights") else model.state_dict()))
threading.Thread(target=beat).start()
"""
OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}


class Cost(NamedTuple):
    seconds: float
    added_mib: float
    objects: int
    threads: int
    known: int


@contextmanager
def blocked(python: str, source: str) -> Iterator[int]:
    """Yield the PID of a job that has run this source and is about to block."""
    command, streams = [python, "-c", source + BLOCK], {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=os.environ | OFFLINE, **streams) as job,
    ):
        try:
            if not job.stdout or b"ready\n" not in iter(job.stdout.readline, b""):
                raise SystemExit(f"A job did not start; does {python} have all the packages?")
            yield job.pid
        finally:
            for stat in procfs.tree([job.pid]):
                os.kill(stat.pid, signal.SIGKILL)


def measure(pid: int) -> Cost:
    """Return the cost of one reading. The look that it starts from is not counted."""
    stat = procfs.stat(pid)
    look = look_at(stat, Sharing([pid], None), None) if stat else None
    if not look or not look.runtime or not look.runtime.layout or not look.stacks:
        raise RuntimeError("The job's Python stacks could not be read.")
    skip = [node.thread.tid or 0 for node in Job(Snapshot((look.process,))).nodes if node.is_main or node.serves_only]
    peak, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    found = read_reach(pid, look.runtime.layout, look.runtime.image, look.stacks, look.tasks, skip)
    seconds, added = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak
    return Cost(seconds, added / 1024, found.objects, len(look.stacks.keys() - skip), len(found.threads))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keras", metavar="PYTHON")
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--packages", metavar="FOLDER", default="")
    options = parser.parse_args()
    trackers = f"import sys\nsys.path.append({options.packages!r})\n{TRACKERS}"
    jobs = {"100 parked threads": (sys.executable, THREADS.format(count=100))}
    for count in (2000, 20_000, 200_000):
        jobs[f"A thread that holds {count:,} objects"] = (sys.executable, OBJECTS.format(count=count))
    if options.keras:
        jobs["Keras with trackers"] = (options.keras, KERAS + trackers)
    if options.torch:
        jobs["PyTorch with trackers"] = (options.torch, TORCH + trackers)
    print("| Job | Time | Added memory | Objects | Threads whose reach is known |\n|---|---|---|---|---|")
    for name, (python, source) in jobs.items():
        with blocked(python, source) as pid, multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            costs = [pool.apply(measure, (pid,)) for _ in range(options.runs)]
        seconds, memory = statistics.median(cost.seconds for cost in costs), max(cost.added_mib for cost in costs)
        last = costs[-1]
        print(f"| {name} | {seconds:.2f} s | {memory:.0f} MiB | {last.objects:,} | {last.known} of {last.threads} |")


if __name__ == "__main__":
    main()
