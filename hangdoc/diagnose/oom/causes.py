"""Says what each memory failure means, and what follows from its cause."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

from hangdoc.formats.units import format_size
from hangdoc.formats.yaml_file import load_own
from hangdoc.model.diagnosis import Certainty, Finding
from hangdoc.model.memory import OomEvent
from hangdoc.model.snapshot import Snapshot
from hangdoc.parse.oom.cause import on_gpu
from hangdoc.parse.oom.log import read_failure

_FULL_BUT_FOR_ROUNDING = 0.99
"""The share of a limit from which a pool is itself full. It must cover the rounding that `parse.oom.cause` allows."""
_NEARLY_FULL = 0.9
"""The share of its limit in use above which a fragmented pool is also called nearly full."""

LAST_PROGRESS_AFTER_OOM = 10
"""A job that went on for more than this many times `--stall` after a failure has got past it."""


def explain(events: Sequence[OomEvent]) -> list[Finding]:
    """Return one finding for each kind of failure, from the first that reached Python, if any did.

    Warnings give none.
    """
    findings: dict[str, Finding] = {}
    for event in events:
        if event.is_failure:
            describe = _guess if event.is_guess else _kill if event.severity == "kill" else _failure
            name, certainty, summary = describe(event)
            culprits = (event.asked_at,) if event.asked_at else ()
            remedy = _remedy(name, event)
            if name not in findings or (culprits and not findings[name].culprits):
                findings[name] = Finding(name, "out-of-memory", certainty, summary, remedy, culprits=culprits)
    return sorted(findings.values(), key=lambda finding: finding.certainty != "proved")


def ended_for_memory(snapshot: Snapshot) -> bool:
    """Return whether lack of memory ended a job. Ask only about one that failed, or whose exit status is unknown."""
    root = snapshot.processes[0].pid if snapshot.processes else None
    if any(kill.pid == root and kill.for_memory == "no" for kill in snapshot.kills):
        return False
    ages = (event.age for event in snapshot.oom if event.is_failure)
    fatal = any(event.out_of_memory and event.kind in ("exception", "exit") for event in snapshot.history)
    return fatal or any(age is not None and age <= snapshot.stall for age in ages)


def failed_on_a_gpu(snapshot: Snapshot) -> bool:
    return any(event.is_failure and (on_gpu(event) or event.library in ("cuda", "vllm")) for event in snapshot.oom)


def stopped_after_oom(snapshot: Snapshot, stalled_for: float) -> bool:
    """Return whether a job that has stopped ran out of memory shortly before its last progress, or is exiting on it."""
    window = stalled_for + LAST_PROGRESS_AFTER_OOM * snapshot.stall
    ages = [event.age for event in snapshot.oom if event.is_failure]
    failed = (event for event in snapshot.history if event.out_of_memory)
    return (
        any(event.kind == "exception" or (event.age or 0) <= window for event in failed)
        or any(age is not None and age <= window for age in ages)
        # A failure from before the watch began counts if it is among the last things that the job printed.
        or (None in ages and read_failure("\n".join(snapshot.log_tail)) is not None)
    )


def _guess(event: OomEvent) -> tuple[str, Certainty, str]:
    if event.severity == "kill":
        return "oom-probable-kill", "suspected", "The log's words tell of a kill at a limit on the host's memory."
    request = (
        "a request for memory" if not event.requested_bytes else f"a request for {format_size(event.requested_bytes)}"
    )
    return "oom-unknown", "suspected", f"The log's words tell of {request} that failed. They do not settle why."


def _failure(event: OomEvent) -> tuple[str, Certainty, str]:
    asked, limit, used = event.requested_bytes, event.limit_bytes, event.in_use_bytes
    request = "A request" if asked is None else f"A request for {format_size(asked)}"
    request += f" by {event.op}" if event.op else ""
    if event.library == "shm":
        return "oom-shared-memory", "suspected", "/dev/shm, through which workers pass their batches, is full."
    if event.library == "vllm":
        return _of_vllm(event)
    if event.program_bytes and event.cause != "zero-size":
        return _of_program(event, event.program_bytes, request)
    if event.cause == "zero-size":
        return (
            "oom-zero-size",
            "proved",
            f"{request} failed. Memory did not run out: the allocator refuses empty requests.",
        )
    if event.cause == "too-large":
        whose = "the process's limit" if event.own_limit else "the whole pool"
        bound = f"{whose} of {format_size(limit)}" if limit else "any device's memory"
        return "oom-too-large", "proved", f"{request} is larger than {bound}."
    if event.cause == "unknown" or asked is None or limit is None or used is None:
        beside = f", with {format_size(used)} in use" if used else ""
        summary = f"{request} failed for lack of memory{beside}. The log's figures do not settle why."
        return "oom-unknown", "matched", summary
    use = f"{format_size(used)} of {format_size(limit)}"
    if event.cause == "fragmented":
        block = event.largest_free_bytes
        gap = "no free block was large enough" if block is None else f"the largest free block was {format_size(block)}"
        full = (
            " The pool is nearly full as well, so holding less is the surer cure."
            if used > _NEARLY_FULL * limit
            else ""
        )
        return "oom-fragmented", "proved", f"{request} fits in the free memory ({use} in use), but {gap}.{full}"
    if _held_by_others(event, asked, limit, used):
        return "oom-device-taken", "proved", f"{request} found the device full, though this pool had only {use} in use."
    return "oom-exhausted", "proved", f"{request} did not fit beside the {use} already in use."


def _of_vllm(event: OomEvent) -> tuple[str, Certainty, str]:
    asked, left = event.requested_bytes, event.device_free_bytes
    if asked and event.limit_bytes:
        return "oom-device-taken", "proved", f"vLLM is set to take {format_size(asked)}, and less than that is free."
    if asked and left is not None:
        return "oom-kv-cache", "proved", f"The KV cache needs {format_size(asked)}, and {format_size(left)} is left."
    return "oom-kv-cache", "proved", "Too little memory is left for the KV cache once the model has been loaded."


def _of_program(event: OomEvent, program: int, request: str) -> tuple[str, Certainty, str]:
    """Describe the failure of a compiled program, all of whose buffers are planned together."""
    largest = ""
    if event.largest_chunks:
        first = event.largest_chunks[0]
        largest = f" Its largest buffer is {first.tensor or 'one'}, of {format_size(first.bytes_each)}."
    if event.limit_bytes and program > event.limit_bytes:
        sizes = [format_size(size) for size in (program, event.limit_bytes, program - event.limit_bytes)]
        summary = f"The whole program needs {sizes[0]} of the {sizes[1]} that there is, so {sizes[2]} too much."
        return f"oom-{event.cause}", "proved", summary + largest
    is_scratch = math.isclose(event.scratch_bytes or 0, event.requested_bytes or -1, rel_tol=0.01)
    part = "the scratch space" if is_scratch else "a part"
    summary = f"{request} failed. It is {part} of a program that needs {format_size(program)} in all."
    return "oom-program", "matched", summary + largest


def _held_by_others(event: OomEvent, asked: int, limit: int, used: int) -> bool:
    """Whether the request fits the limit with more to spare than a driver's own context accounts for."""
    return used + asked < limit * (0.75 if event.device_free_bytes is not None else _FULL_BUT_FOR_ROUNDING)


def _kill(event: OomEvent) -> tuple[str, Certainty, str]:
    after = f" soon after a request for {format_size(event.requested_bytes)}" if event.requested_bytes else ""
    held = f", which held {format_size(event.victim_bytes)}" if event.victim_bytes else ""
    if event.library == "ray":
        use, limit = event.in_use_bytes, event.limit_bytes
        host = f" The host was at {format_size(use)} of {format_size(limit)}." if use and limit else ""
        summary = f"Host memory ran low, and Ray's monitor killed {event.victim or 'a worker'}{held}.{host}"
        return "oom-monitor-kill", "proved", summary
    if event.library == "kubelet":
        victim = f" of {event.victim}{held}" if event.victim else ""
        return "oom-eviction", "proved", f"The node's memory ran low, and Kubernetes evicted the pod{victim}."
    if not event.presumed:
        bound = f" Its limit was {format_size(event.limit_bytes)}." if event.limit_bytes else ""
        return "oom-kill", "proved", f"A process was killed{after} because host memory ran out.{bound}"
    if event.library == "kernel":
        summary = f"A process ended{after} just as Linux's OOM killer struck. It was most likely the victim."
        return "oom-probable-kill", "suspected", summary
    what = "The notebook's kernel died" if event.library == "jupyter" else "A process was killed"
    summary = f"{what}{after}, with no exception. The likeliest cause is Linux's OOM killer; the log does not prove it."
    return "oom-probable-kill", "suspected", summary


def _remedy(name: str, event: OomEvent) -> str:
    advice = _advice()[name]
    place = "gpu" if (event.device or "").startswith("GPU") else "host"
    keys = [f"{event.library} {place}", place, event.library, event.growth, "any"]
    if event.own_limit:
        keys.append("limited")
    return " ".join(text for key, text in advice.items() if key in keys)


@functools.cache
def _advice() -> dict[str, dict[str, str]]:
    return load_own(Path(__file__).with_name("advice.yaml"), dict[str, dict[str, str]])
