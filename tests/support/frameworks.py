"""The programs of tests/programs/frameworks, and how each is run: in a network of its own, with a fault or without."""

import os
import sys
from pathlib import Path

from tests.support.jobs import HANGDOC, PROGRAMS
from tests.support.watching import environment_with

FOLDER = PROGRAMS / "frameworks"
OFFLINE = ["unshare", "-rn", "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]
TORCHRUN = "python -m torch.distributed.run --nproc-per-node=2 --master-addr=127.0.0.1"
COMMANDS = {
    "pool": "python with_pool.py",
    "executor": "python with_executor.py",
    "joblib": "python with_joblib.py",
    "loader": "python with_loader.py",
    "dask": "python with_dask.py",
    "ray_tasks": "python with_ray_tasks.py",
    "ray_actors": "python with_ray_actors.py",
    "ray_train": "python with_ray_train.py",
    "nbclient": "python with_notebook.py nbclient",
    "papermill": "python with_notebook.py papermill",
    "lightning": "python with_lightning.py",
    "torchrun": f"{TORCHRUN} with_ranks.py",
    "accelerate": "python -m accelerate.commands.accelerate_cli launch --cpu --num_processes 1 alone.py",
    "conda": "conda run python alone.py",
    "uv": "uv run --no-project --offline python alone.py",
}


def line_of_the_hang(name):
    return next(n for n, text in enumerate((FOLDER / name).read_text().splitlines(), 1) if "It hangs here" in text)


LINE_OF_THE_HANG = line_of_the_hang("work.py")


def program(word):
    if word == "python":
        return environment_with("frameworks")
    if word == "conda":
        return Path(environment_with("conda")).with_name("conda")
    if word == "uv":
        return Path(sys.executable).with_name("uv")
    return FOLDER / word if word.endswith(".py") else word


def start(jobs, command, hangs, *options):
    """Start a program under `hangdoc run`. A healthy one seems stuck for four times `--stall`."""
    variables = {"FAULT": "hang" * hangs, "PYTHONPATH": str(FOLDER), "QUIET_SECONDS": "12", "HOME": str(jobs.folder)}
    words = map(program, command.split()) if isinstance(command, str) else command
    watch = [HANGDOC, "run", "--stall", "3", "--grace", "1", "--out", "reports", *options]
    return jobs.start(*OFFLINE, *watch, "--", *words, env=os.environ | variables)


def start_case(jobs, name, hangs, *options):
    return start(jobs, COMMANDS[name], hangs, "--kill-after", "7", *options)
