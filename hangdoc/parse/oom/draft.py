"""One failure while its lines are still arriving."""

import math
import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from hangdoc.formats.units import parse_size, plural
from hangdoc.model.memory import Chunks, OomEvent, Severity
from hangdoc.parse.oom import patterns
from hangdoc.parse.oom.cause import cause
from hangdoc.parse.oom.patterns import Stage

MAX_CHUNKS = 5
_MAX_DIMENSIONS = 32
_MAX_NAME = 200
_ABSURD = 1 << 200
_BFC_ROUNDING = 256


@dataclass
class Dump:
    """The BFC allocator's account of its pool."""

    figures: dict[str, int] = field(default_factory=dict)
    listing: bool = False
    listed: bool = False
    used: int = 0
    free: int = 0
    largest_free: int = 0
    sizes: dict[int, int] = field(default_factory=dict)
    mixed: bool = False
    """Whether another process wrote its dump between this one's lines."""

    def add(self, facts: dict[str, str]) -> None:
        if "used_chunk" in facts:
            self.used += int(facts["used_chunk"])
        elif "free_chunk" in facts:
            self.free += int(facts["free_chunk"])
            self.largest_free = max(self.largest_free, int(facts["free_chunk"]))
        elif "each" in facts:
            self.sizes[int(facts["each"])] = int(facts["count"])
            if len(self.sizes) > MAX_CHUNKS:
                del self.sizes[min(self.sizes, key=lambda each: each * self.sizes[each])]
        elif "listing" in facts:
            self.listing = True
        elif "listed" in facts:
            self.listed = True
        else:
            self.figures.update(_sizes(facts))

    def already_has(self, facts: dict[str, str]) -> bool:
        """Whether the line belongs to a further dump."""
        return "in_use" in self.figures or any(name in self.figures for name in facts)

    def describe(self, event: OomEvent) -> OomEvent:
        limit = self.figures.get("pool_limit", self.figures.get("limit"))
        if self.mixed:
            return replace(event, missing=("line labels that tell apart the dumps of processes that failed together",))
        in_use = self.figures.get("in_use", self.figures.get("sum_in_use"))
        # People cut the middle out of a dump, so the list counts only if it adds up.
        whole = self.listing and self.listed and (in_use is None or math.isclose(self.used, in_use, rel_tol=0.01))
        if whole:
            in_use = self.used
        largest_free = self.largest_free if whole else self.figures.get("largest_free")
        missing = ["the line before the dump, with the request"] if event.requested_bytes is None else []
        if largest_free is None:
            missing.append("the dump's full list of chunks")
        if limit is None or in_use is None:
            missing.append("the end of the dump, with the pool's limit and use")
        return replace(
            event,
            limit_bytes=event.limit_bytes if limit is None else limit,
            in_use_bytes=in_use,
            pool_bytes=self.figures.get("pool", self.used + self.free if whole else None),
            largest_free_bytes=largest_free,
            largest_chunks=tuple(Chunks(each, count) for each, count in self.sizes.items()),
            missing=tuple(missing),
        )


@dataclass
class Draft:
    library: str
    source: str | None
    rank: int | None
    last_line: int
    message: str = ""
    stages: set[Stage] = field(default_factory=set)
    witnesses: set[str] = field(default_factory=set)
    """The libraries that have reported this failure."""
    wrapped: tuple[str, ...] = ()
    """The ways to read its latest message, if that may go on in the next line."""
    facts: dict[str, str] = field(default_factory=dict)
    holders: dict[str, int] = field(default_factory=dict)
    buffers: list[dict[str, str]] = field(default_factory=list)
    """The facts of each of the largest buffers that XLA lists."""
    dump: Dump | None = None
    presumed: bool = False
    chained: bool = False
    """Whether the next exception is this one again, raised further out."""
    repeats: int = 1

    @property
    def severity(self) -> Severity:
        if "kill" in self.stages:
            return "kill"
        return "warning" if self.stages == {"warning"} else "error"

    @property
    def is_bare(self) -> bool:
        """Whether it is a ResourceExhaustedError of which nothing has yet said that it is about memory."""
        has_said = self.facts.keys() - {"op", "op_type"} or re.search("OOM|[Mm]emory|alloc|Dst tensor", self.message)
        return self.library == "tensorflow" and self.stages <= {"exception", "echo"} and not has_said

    def add(self, facts: dict[str, str]) -> None:
        """Add a line's facts.

        The first value of each stands: later lines tell of the error's way up through other ops.
        """
        if "holder" in facts:
            self.holders[facts["holder"][:_MAX_NAME]] = _sizes(facts).get("held", 0)
            if len(self.holders) > MAX_CHUNKS:
                del self.holders[min(self.holders, key=self.holders.__getitem__)]
            return
        if any(name.startswith("buffer") for name in facts):
            if "buffer" in facts and len(self.buffers) <= MAX_CHUNKS:
                self.buffers.append({})
            if self.buffers:
                self.buffers[-1] = {name: text[:_MAX_NAME] for name, text in facts.items()} | self.buffers[-1]
            return
        if "op_type" in facts and self.facts.get("op", facts.get("op")) != facts.get("op"):
            facts = {name: text for name, text in facts.items() if name != "op_type"}
        for name, text in facts.items():
            self.facts.setdefault(name, text[:_MAX_NAME])

    def event(self, device_limits: dict[str, int]) -> OomEvent:
        event = describe(self.facts, self.severity)
        event = replace(
            event,
            message=self.message,
            library=self.library,
            rank=self.rank,
            source=self.source,
            presumed=self.presumed,
            repeats=self.repeats,
            limit_bytes=event.limit_bytes or device_limits.get(event.device or ""),
        )
        if self.dump:
            event = self.dump.describe(event)
        elif self.severity == "error" and ("allocator" in self.stages or "bfc" in (event.allocator or "")):
            event = replace(event, missing=("the allocator's dump, which TF_CPP_MIN_LOG_LEVEL above 0 hides",))
        chunks = tuple(Chunks(size, op=op) for op, size in self.holders.items()) or event.largest_chunks
        chunks = tuple(map(_buffer, self.buffers[:MAX_CHUNKS])) or chunks
        chunks = tuple(sorted(chunks, key=lambda chunk: -chunk.bytes_each * chunk.count))
        return replace(event, largest_chunks=chunks, cause=cause(event))


def describe(facts: dict[str, str], severity: Severity = "error") -> OomEvent:
    """Turn the texts that the patterns captured into an event."""
    sizes = _sizes(facts)
    shape = _shape(facts.get("shape"))
    dtype, width = patterns.dtype(facts["dtype"]) if "dtype" in facts else (None, None)
    exact = math.prod(shape) * width if shape is not None and width else None
    candidates = (sizes.get("bytes"), sizes.get("rounded"), exact, sizes.get("about"))
    pool = sizes["in_use"] + sizes["idle"] if "idle" in sizes and "in_use" in sizes else sizes.get("pool")
    return OomEvent(
        severity,
        requested_bytes=next((size for size in candidates if size is not None and size < _ABSURD), None),
        allocator=facts.get("allocator"),
        op=facts.get("op_type", facts.get("op")),
        shape=shape,
        dtype=dtype,
        device=_device(facts),
        limit_bytes=sizes.get("allowed", sizes.get("limit")),
        in_use_bytes=sizes["in_use"] + sizes.get("others", 0) if "in_use" in sizes else None,
        pool_bytes=pool,
        device_free_bytes=sizes.get("device_free"),
        victim=_victim(facts),
        victim_bytes=sizes.get("victim"),
        program_bytes=sizes.get("program"),
        scratch_bytes=sizes.get("scratch"),
    )


def _buffer(facts: dict[str, str]) -> Chunks:
    tensor = facts.get("buffer_shape", "a buffer")
    if "buffer_file" in facts:
        tensor += f" from {facts['buffer_file']}:{facts['buffer_line']}"
    return Chunks(_sizes(facts).get("buffer", 0), tensor=tensor)


def same_request(one: OomEvent, other: OomEvent) -> bool:
    """Whether nothing says that these are two different allocations."""
    for a, b in ((one.shape, other.shape), (one.device, other.device), (one.allocator, other.allocator)):
        if a is not None and b is not None and a != b:
            return False
    if one.requested_bytes is None or other.requested_bytes is None:
        return True
    # Sizes are printed rounded: up to the allocator's unit, or to three digits.
    return math.isclose(one.requested_bytes, other.requested_bytes, rel_tol=0.006, abs_tol=_BFC_ROUNDING)


def _sizes(facts: dict[str, str]) -> dict[str, int]:
    sizes = {}
    for name, text in facts.items():
        try:
            sizes[name] = parse_size(text)
        except ValueError:
            continue
    return sizes


def _shape(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    dimensions = re.findall(r"\d+", text)
    return tuple(map(int, dimensions)) if len(dimensions) <= _MAX_DIMENSIONS and len(text) < _MAX_NAME else None


def _victim(facts: dict[str, str]) -> str | None:
    if process := facts.get("process", facts.get("pid")):
        return f"process {process}" + (f" ({facts['task']})" if "task" in facts else "")
    if "workers" in facts:
        return plural(int(facts["workers"]), "worker")
    if "container" in facts:
        return f"container {facts['container']}"
    return f"job step {facts['step']}" if "step" in facts else None


def _device(facts: dict[str, str]) -> str | None:
    if "device" in facts:
        return facts["device"].replace(" ", ":")
    numbered = re.fullmatch(r"(?:GPU|gpu_async)_(\d+)(?:_bfc)?", facts.get("allocator", ""))
    return f"GPU:{numbered[1]}" if numbered else None
