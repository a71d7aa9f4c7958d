"""A process's rank, from the variables that its launcher sets."""

import os
import sys

import pytest

from hangdoc.capture.ranks import rank_of
from hangdoc.linux import procfs
from tests.support.watching import attach

SLURM = {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}
RENAMES_ITSELF = """
import os, queue, setproctitle
setproctitle.setproctitle(os.environ["TITLE"])
print("ready", flush=True)
queue.Queue().get()
"""


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"RANK": "5", "LOCAL_RANK": "1", "NODE_RANK": "0", "WORLD_SIZE": "8"}, (5, 8)),
        ({"LOCAL_RANK": "1", "NODE_RANK": "0", "WORLD_SIZE": "8"}, (1, 8)),
        ({"LOCAL_RANK": "1", "NODE_RANK": "1", "WORLD_SIZE": "8"}, (None, 8)),
    ],
    ids=["torchrun", "Lightning on its first machine", "Lightning on another"],
)
def test_a_local_rank_is_the_rank_only_on_the_first_machine(variables, expected):
    assert rank_of(variables) == expected


@pytest.mark.parametrize(
    ("exported", "expected"),
    [
        ({}, (3, 4)),
        ({"WORLD_SIZE": "4"}, (3, 4)),
        ({"WORLD_SIZE": "4", "NODE_RANK": "0", "LOCAL_RANK": "1"}, (3, 4)),
        ({"WORLD_SIZE": "4", "RANK": "2"}, (2, 4)),
        ({"WORLD_SIZE": "32"}, (None, 32)),
        ({"WORLD_SIZE": "32", "RANK": "25"}, (25, 32)),
    ],
)
def test_slurms_task_is_the_rank_unless_the_task_starts_ranks_of_its_own(exported, expected):
    assert rank_of(SLURM | exported) == expected


@pytest.mark.parametrize("title", ["engine::worker", "worker " + "shard=1 " * 60], ids=["short", "long"])
def test_a_process_that_renamed_itself_before_it_was_watched_keeps_its_rank(jobs, title):
    variables = os.environ | {"RANK": "1", "WORLD_SIZE": "2", "TITLE": title}
    job = jobs.start(sys.executable, jobs.script(RENAMES_ITSELF), env=variables).says("ready")
    assert "WORLD_SIZE" not in procfs.text(f"/proc/{job.pid}/environ")

    [process] = attach(jobs, job.pid, "--stall", "1")["processes"]

    assert (process["rank"], process["world_size"]) == (1, 2)
