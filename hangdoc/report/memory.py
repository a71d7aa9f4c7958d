"""Words for a memory event.

They land in the job's own log, so they must not match `parse/oom/patterns.yaml`.
"""

from hangdoc.diagnose.threads.words import place
from hangdoc.formats.units import format_size
from hangdoc.model.memory import Chunks, OomEvent
from hangdoc.model.snapshot import Snapshot
from hangdoc.report import gpus, listing, oom_kills

_MOST_EVENTS = 3
_NAMES = {
    "tensorflow": "TensorFlow",
    "xla": "XLA",
    "pytorch": "PyTorch",
    "cuda": "CUDA",
    "python": "Python",
    "c++": "C++ code",
    "cupy": "CuPy",
    "onnxruntime": "ONNX Runtime",
    "paddle": "PaddlePaddle",
    "vllm": "vLLM",
    "ray": "Ray",
}


def headline(event: OomEvent) -> str:
    """One line: who asked for how much, and where."""
    text = _kill(event) if event.severity == "kill" else _request(event)
    if event.severity == "warning":
        text += " (a warning)" if event.repeats == 1 else f" (the largest of {event.repeats} warnings)"
    return f"{text}, in {event.source}" if event.source else text


def sections(snapshot: Snapshot) -> list[tuple[str, list[str]]]:
    """All that a report says of memory: headlines, each with lines to show below it as they are, unwrapped."""
    found = []
    # The ops of one step fail together, on one full pool. The one that reached Python speaks for them.
    distinct: dict[object, OomEvent] = {}
    for index, event in enumerate(snapshot.oom):
        pool = (event.source, event.device, event.cause, event.in_use_bytes)
        key = pool if event.severity == "error" and event.in_use_bytes and not event.own_limit else index
        if event.is_failure and (event.asked_at or event.listing or key not in distinct):
            distinct[key] = event
    listed = next((event for event in reversed(distinct.values()) if event.listing), None)
    latest = list(distinct.values())[-_MOST_EVENTS:]
    events = [listed, *latest[1:]] if listed and listed not in latest else latest
    for event in events:
        witnessed = (kill for kill in snapshot.kills if kill.is_shortage and event.age is not None)
        kill = next((kill for kill in witnessed if event.severity == "kill" and kill.pid == event.pid), None)
        found.append((headline(event), oom_kills.details(kill, snapshot) if kill else details(event)))
        if event is listed and event.listing:
            found.append(listing.section(event.listing, event))
    if snapshot.gpu_holders:
        found.append(gpus.holders(snapshot.gpu_holders))
    others = [kill for kill in snapshot.kills if not kill.is_shortage]
    return [*found, *map(oom_kills.other_kill, others[-_MOST_EVENTS:])]


def indented(snapshot: Snapshot) -> list[str]:
    """The sections as plain lines, for where there is no report."""
    return [line for title, lines in sections(snapshot) for line in (f"  {title}", *(f"    {each}" for each in lines))]


def details(event: OomEvent) -> list[str]:
    lines = [f"The log says: {event.message}"] if event.is_guess else []
    if event.severity == "error" and event.requested_bytes:
        by = f" from {event.allocator}" if event.allocator else ""
        lines.append(f"Request: {event.requested_bytes:,} bytes{by}; cause: {event.cause}")
    figures = (
        (event.victim_bytes, "{} held by the victim"),
        (event.program_bytes, "{} needed by the program"),
        (event.in_use_bytes, "{} in use"),
        (event.limit_bytes, "limit {}"),
        (event.pool_bytes if event.pool_bytes != event.limit_bytes else None, "{} taken from the device"),
        (event.device_free_bytes, "{} left on the device"),
        (event.largest_free_bytes, "largest free block {}"),
    )
    if known := [phrase.format(format_size(size)) for size, phrase in figures if size is not None]:
        whose = "Memory" if event.severity == "kill" else "Process" if event.own_limit else "Pool"
        lines.append(f"{whose}: {', '.join(known)}")
    if event.largest_chunks:
        partial = " (the log lists only some)" if event.in_use_bytes is None and not event.program_bytes else ""
        lines.append(f"Largest in use: {', '.join(map(_chunks, event.largest_chunks))}{partial}")
    if event.asked_at and event.severity == "error":
        lines.append(f"Asked at {place(event.asked_at)}")
    lines.extend(f"Not in the log: {phrase}" for phrase in event.missing)
    return lines


def _request(event: OomEvent) -> str:
    who = event.op or _NAMES.get(event.library or "", "The job")
    if event.library == "shm":
        return "A worker probably found /dev/shm full"
    if event.op and event.library == "onnxruntime":
        who += " in ONNX Runtime"
    tensor = "" if event.shape is None else f"{event.dtype or ''}{list(event.shape)}"
    where = f" on {event.device}" if event.device else f" from {event.allocator}" if event.allocator else ""
    if event.requested_bytes is None:
        return f"{who} asked for {tensor}{where}" if tensor else f"{who} could not get memory{where}"
    return f"{who} asked for {format_size(event.requested_bytes)}{f' ({tensor})' if tensor else ''}{where}"


def _kill(event: OomEvent) -> str:
    if event.library == "jupyter":
        text = "The notebook's kernel died"
    else:
        victim = event.victim or "a process"
        text = f"{victim[0].upper()}{victim[1:]} {'were' if victim.endswith('workers') else 'was'} killed"
    text += ", probably for lack of memory" if event.presumed else " for lack of memory"
    if event.requested_bytes:
        text += f", after a request for {format_size(event.requested_bytes)}"
    return text


def _chunks(chunks: Chunks) -> str:
    size = format_size(chunks.bytes_each)
    if chunks.tensor:
        return f"{size} for {chunks.tensor}"
    return f"{size} by {chunks.op}" if chunks.op else f"{chunks.count} x {size}"
