"""Failed allocations and out-of-memory kills."""

from typing import Literal

from hangdoc.model.culprit import Culprit
from hangdoc.model.record import Record

Severity = Literal["warning", "error", "kill"]
Cause = Literal["too-large", "exhausted", "fragmented", "zero-size", "unknown"]
Growth = Literal["leak", "spike", "steady"]


class Chunks(Record, frozen=True):
    """Blocks of one size that were in use."""

    bytes_each: int
    count: int = 1
    op: str | None = None
    tensor: str = ""
    """For one of XLA's buffers, its type and shape, and the line that made it: `f32[8,64] from net.py:88`."""


class Holding(Record, frozen=True, array_like=True):
    """One variable, tensor or array, or several of a kind."""

    group: Literal["weights", "optimiser", "others"]
    device: str
    """Where it lies; `host` for memory that no framework's pool manages."""
    count: int
    bytes: int
    """The size of all `count` of them together."""
    name: str = ""
    dtype: str = ""
    shape: tuple[int, ...] | None = None
    """Their shape, or None where they differ."""


class Listing(Record, frozen=True):
    """What Python objects held in one process when it failed."""

    pid: int
    largest: tuple[Holding, ...] = ()
    totals: tuple[Holding, ...] = ()
    """The sums of everything found, by group and device."""
    partial: bool = False
    """Whether time ran out before every object was seen."""
    at_exit: bool = False
    """Whether it was taken at exit, once the exception had been handled and its frames were gone."""
    resident_bytes: int | None = None
    data_bytes: int | None = None
    """The process's memory that counts towards `limit_bytes`."""
    limit_bytes: int | None = None
    """The process's RLIMIT_DATA."""


class OomEvent(Record, frozen=True):
    """One failure, however many lines it printed."""

    severity: Severity
    cause: Cause = "unknown"
    requested_bytes: int | None = None
    """The size of the request. For a kill, that of the large request that was warned of just before it."""
    allocator: str | None = None
    op: str | None = None
    message: str = ""
    """The line that reported it. Printed into a job's log, it reads as another failure."""
    age: float | None = None
    """Seconds between hangdoc's seeing it happen and the snapshot; None if it was already in the log."""
    library: str | None = None
    """Who reported it: `tensorflow`, `pytorch`, `python`, `kernel`, `slurm` and so on. None if it is a guess."""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    device: str | None = None
    limit_bytes: int | None = None
    """The most that the pool, the card or the cgroup may hold."""
    in_use_bytes: int | None = None
    pool_bytes: int | None = None
    """What the allocator had taken from the device, in use or not."""
    largest_free_bytes: int | None = None
    device_free_bytes: int | None = None
    """What the driver had left, outside the pool."""
    largest_chunks: tuple[Chunks, ...] = ()
    rank: int | None = None
    source: str | None = None
    """The rank, container or process that the log's line prefix names."""
    victim: str | None = None
    """What was killed: `process 41 (python)`, `job step 7.0`."""
    presumed: bool = False
    """Whether the only sign is a symptom, such as SIGKILL, that has other causes than memory too."""
    repeats: int = 1
    """How many warnings of one kind this stands for."""
    missing: tuple[str, ...] = ()
    """What the log lacks, as phrases."""
    pid: int | None = None
    """The process that failed, where hangdoc saw that itself."""
    asked_at: Culprit | None = None
    listing: Listing | None = None
    own_limit: bool = False
    """Whether the limit and the use are the process's, under RLIMIT_DATA, and not a pool's."""
    growth: Growth | None = None
    """For a kill, how the victim's memory had grown."""
    victim_bytes: int | None = None
    """What the victim itself held, where `in_use_bytes` is the whole machine's."""
    program_bytes: int | None = None
    """What a compiled program needs in all."""
    scratch_bytes: int | None = None
    """The part of that which holds its intermediate results, and is requested in one piece."""

    @property
    def is_failure(self) -> bool:
        return self.severity != "warning"

    @property
    def is_guess(self) -> bool:
        """Whether it was read from everyday words in a saved log, and not from a message that is known."""
        return self.presumed and self.library is None
