"""Find the processes outside a job that hold memory on its GPUs."""

from collections.abc import Collection

from hangdoc.capture.gpu.nvml import GpuSample
from hangdoc.linux import procfs
from hangdoc.model.leftovers import GpuHolder


def other_holders(sample: GpuSample, own: Collection[int], cards: Collection[int]) -> tuple[GpuHolder, ...]:
    """Return them, the largest first. `cards` are those that the job was seen on; with none, every card counts."""
    found = [
        _holder(pid, card, size)
        for card, users in enumerate(sample.by_card)
        if card in cards or not cards
        for pid, size in (users.held or {}).items()
        if size and pid not in own
    ]
    return tuple(sorted(found, key=lambda holder: -holder.bytes))


def _holder(pid: int, card: int, size: int) -> GpuHolder:
    if stat := procfs.stat(pid):
        return GpuHolder(pid, card, size, stat.name, round(procfs.age(stat.started), 1))
    return GpuHolder(pid, card, size)
