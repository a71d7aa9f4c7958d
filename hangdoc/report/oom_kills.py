"""A kill as lines of text: the evidence, the limit, how each process grew, and where the victim was."""

from collections.abc import Sequence

from hangdoc.diagnose.oom.shortage import growth
from hangdoc.diagnose.threads.stacks import users_frames
from hangdoc.diagnose.threads.words import place
from hangdoc.formats.units import format_duration, format_size, plural
from hangdoc.model.snapshot import Kill, Sample, Snapshot

BARS = "▁▂▃▄▅▆▇█"
CURVE_WIDTH = 24
MOST_OTHERS = 4
MOST_FRAMES = 5
WELL_BELOW = 0.6
"""The share of the limit below which the memory that was seen does not explain a kill."""
SHAPES = {"leak": "a steady climb, as of a leak", "spike": "one spike", "steady": "level"}


def details(kill: Kill, snapshot: Snapshot) -> list[str]:
    lines = [f"Evidence: {'; '.join(kill.evidence)}"]
    if kill.limit_bytes:
        whose = f"set by cgroup {kill.limit_of}" if kill.limit_of else "the machine's memory"
        lines.append(f"Its limit: {format_size(kill.limit_bytes)}, {whose}")
    curves = [
        (process.pid, process.name, before)
        for process in snapshot.processes
        if process.pid != kill.pid
        and (before := [s for s in process.samples if s.resident_bytes and s.age >= (kill.age or 0) - 0.1])
    ]
    curves.sort(key=lambda curve: -curve[2][-1].resident_bytes)
    if kill.pid and kill.samples:
        curves.insert(0, (kill.pid, kill.name, list(kill.samples)))
    top = max((sample.resident_bytes for _, _, samples in curves for sample in samples), default=0)
    lines += [f"{name} (pid {pid}): {_curve(samples, top)}" for pid, name, samples in curves[: MOST_OTHERS + 1]]
    if more := curves[MOST_OTHERS + 1 :]:
        held = sum(samples[-1].resident_bytes for _, _, samples in more)
        lines.append(f"{plural(len(more), 'smaller process')}: {format_size(held)} together")
    seen = sum(max(sample.resident_bytes for sample in samples[-2:]) for _, _, samples in curves)
    if curves and kill.limit_bytes and seen < WELL_BELOW * kill.limit_bytes:
        lines.append(
            "That is well below the limit: the rest came in one last spike, or was held outside these processes."
        )
    return [*lines, *_stack(kill)]


def other_kill(kill: Kill) -> tuple[str, list[str]]:
    why = "but not for lack of memory" if kill.for_memory == "no" else "for a reason that is not known"
    return f"Process {kill.pid} died of SIGKILL, {why}", [f"Evidence: {'; '.join(kill.evidence)}"]


def _curve(samples: Sequence[Sample], top: int) -> str:
    first, last = samples[0], samples[-1]
    peak, span = max(sample.resident_bytes for sample in samples), first.age - last.age
    shape = growth(samples)
    if not shape or span <= 0:
        return format_size(peak)
    width = min(CURVE_WIDTH, len(samples))
    columns = [0] * width
    for sample in samples:
        column = max(0, min(width - 1, int((first.age - sample.age) / span * width)))
        columns[column] = max(columns[column], sample.resident_bytes)
    for column in range(1, width):
        columns[column] = columns[column] or columns[column - 1]
    bars = "".join(BARS[max(0, size) * (len(BARS) - 1) // max(top, 1)] for size in columns)
    return (
        f"{bars} {format_size(first.resident_bytes)} to {format_size(peak)} in {format_duration(span)}; {SHAPES[shape]}"
    )


def _stack(kill: Kill) -> list[str]:
    if not kill.frames:
        return ["No Python stack was read before the end."]
    own = users_frames(kill.frames)[:MOST_FRAMES]
    frames = own or list(kill.frames[:MOST_FRAMES])
    if kill.frames[0] not in frames:
        frames.insert(0, kill.frames[0])
    seconds = kill.seconds_before or 0
    when = "a second or less" if seconds <= 1 else format_duration(seconds)
    places = (f"  {place(frame)}" for frame in frames)
    return [f"Its Python stack, {when} before the end:", *places]
