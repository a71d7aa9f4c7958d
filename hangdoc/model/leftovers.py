"""Processes that are still there when a job's first process has gone, and others' processes on its GPU."""

from typing import Literal

from hangdoc.model.record import Record


class Leftover(Record, frozen=True):
    """A process of a job whose first process has ended."""

    pid: int
    command: tuple[str, ...]
    verdict: Literal["working", "idle", "stalled", "hung", "deadlocked"]
    where: str = ""
    waits: str = ""
    follows: bool = False
    """Whether it is stuck only in a wait for other stuck processes, and would go on if those were ended."""
    gpu_bytes: int | None = None

    @property
    def can_never_go_on(self) -> bool:
        return self.verdict in ("hung", "deadlocked") and not self.follows


class GpuHolder(Record, frozen=True):
    """A process outside the job that holds memory on a GPU."""

    pid: int
    card: int
    """The card's number, as `nvidia-smi` gives it."""
    bytes: int
    name: str = ""
    """It is empty if the process cannot be seen, as from a container."""
    running_for: float | None = None
