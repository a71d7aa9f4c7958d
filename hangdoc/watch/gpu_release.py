"""After ending a job, see whether its GPU memory has come free."""

import time

from hangdoc.capture.gpu.nvml import GpuSource
from hangdoc.units import format_size

PATIENCE = 5.0
POLL = 0.25


def check(gpus: GpuSource, held: dict[int, int]) -> str:
    """Return a sentence on what became of the memory. `held` gives the bytes that each ended process had."""
    deadline = time.monotonic() + PATIENCE
    while True:
        sample = gpus.sample()
        left = sum(sample.listed.get(pid, 0) for pid in held) if sample else None
        if left == 0:
            return f"Its {format_size(sum(held.values()))} of GPU memory was freed."
        if time.monotonic() >= deadline:
            if left is None:
                return "Whether its GPU memory was freed could not be read."
            return f"The driver still holds {format_size(left)} of its GPU memory; see `nvidia-smi` and the kernel log."
        time.sleep(POLL)
