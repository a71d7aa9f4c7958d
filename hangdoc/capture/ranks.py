"""A process's rank in a distributed job, from the variables that launchers set."""

import json
import re
from contextlib import suppress

from hangdoc.linux import procfs

RANK_AND_SIZE = (
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
# What all ranks of one run have in common, from the innermost launcher to the outermost.
RUN_NAMES = (
    ("MASTER_PORT", "MASTER_ADDR", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"),
    ("HOROVOD_GLOO_RENDEZVOUS_PORT", "HOROVOD_GLOO_RENDEZVOUS_ADDR"),
    ("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"),
    ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"),
)
VARIABLES = (
    "TF_CONFIG",
    "NODE_RANK",
    "LOCAL_RANK",
    *(name for names in (*RANK_AND_SIZE, *RUN_NAMES) for name in names),
)
LOOPBACK = re.compile(r"localhost|\b127\.\d+\.|::1\b")
TASK_ORDER = ("chief", "master", "worker", "ps")


def rank_of(environment: dict[str, str]) -> tuple[int | None, int | None]:
    """Return the rank and the world's size that these variables give.

    The innermost launcher wins: torchrun under srun sets both its own variables and Slurm's.
    """
    with suppress(KeyError, ValueError, TypeError, AttributeError, RecursionError):
        config = json.loads(environment["TF_CONFIG"])
        sizes = [len(config["cluster"].get(kind, ())) for kind in TASK_ORDER]
        return sum(sizes[: TASK_ORDER.index(config["task"]["type"])]) + int(config["task"]["index"]), sum(sizes)
    counted = [(_count(environment.get(rank)), _count(environment.get(size))) for rank, size in RANK_AND_SIZE]
    world_size = next((size for _, size in counted if size is not None), None)
    if world_size is None:
        return _count(environment.get("RANK")), None
    # A batch script may export the size alone. An outer launcher's tasks are the ranks only if there are that many.
    rank = next((rank for rank, size in counted if rank is not None and size == world_size), None)
    # Lightning's own launcher numbers only the processes of each machine, which on the first machine are the ranks.
    if rank is None and environment.get("NODE_RANK") == "0":
        rank = _count(environment.get("LOCAL_RANK"))
    return rank, world_size


def run_of(environment: dict[str, str]) -> str:
    """A text that the ranks of one run share and no other job has at the same time; "" if there is none."""
    text = ""
    with suppress(KeyError, ValueError, TypeError, RecursionError):
        text = json.dumps(json.loads(environment["TF_CONFIG"])["cluster"], sort_keys=True)
    names = next((names for names in RUN_NAMES if names[0] in environment), ())
    text = text or " ".join(environment.get(name, "") for name in names)
    return f"{text} {machine()}" if LOOPBACK.search(text) else text


def machine() -> str:
    return procfs.text("/proc/sys/kernel/random/boot_id").strip()


def _count(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else None
