"""After ending a job, see whether its GPU memory has come free."""

import time
from collections.abc import Iterable

from hangdoc.capture.gpu.nvml import GpuSource
from hangdoc.formats.units import format_size

PATIENCE = 5.0
POLL = 0.25


def is_free(gpus: GpuSource, pids: Iterable[int]) -> bool:
    """Return whether these ended processes are seen to hold no GPU memory, within twice the usual patience."""
    return _left(gpus, list(pids), 2 * PATIENCE) == 0


def check(gpus: GpuSource, held: dict[int, int]) -> str:
    """Return a sentence on what became of the memory. `held` gives the bytes that each ended process had."""
    left = _left(gpus, list(held), PATIENCE)
    if left is None:
        return "Whether its GPU memory was freed could not be read."
    if left:
        return f"The driver still holds {format_size(left)} of its GPU memory; see `nvidia-smi` and the kernel log."
    return f"Its {format_size(sum(held.values()))} of GPU memory was freed."


def _left(gpus: GpuSource, pids: list[int], patience: float) -> int | None:
    deadline = time.monotonic() + patience
    while True:
        sample = gpus.sample()
        left = sum(sample.listed.get(pid, 0) for pid in pids) if sample else None
        if left == 0 or time.monotonic() >= deadline:
            return left
        time.sleep(POLL)
