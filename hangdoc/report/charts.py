"""The geometry of the page's curves and of the allocator's pool."""

from collections.abc import Callable
from typing import NamedTuple

from hangdoc.formats.units import format_duration, format_size, format_step_time
from hangdoc.model.diagnosis import ALARMING, Incident
from hangdoc.model.memory import OomEvent
from hangdoc.model.snapshot import Pace, Sample
from hangdoc.report import memory, summary
from hangdoc.report.pace import pace_of

LEFT, RIGHT, TOP, BOTTOM = 66, 470, 16, 86
MOST_SERIES = 6
MOST_POOLS = 3
WIDEST_TIME = 70
"""Per cent of its column, which also holds the label."""
LONGEST_BAR = 3
"""The longest bar for a request, in multiples of the limit. A longer one would make the pool too thin to see."""


class Curve(NamedTuple):
    series: int
    points: str


class Chart(NamedTuple):
    title: str
    highest: str
    curves: list[Curve]


class History(NamedTuple):
    charts: list[Chart]
    names: list[str]
    span: str
    stall: float | None
    """The x coordinate at which the time without progress begins."""
    failures: list[float]


class Bar(NamedTuple):
    style: str
    start: float
    width: float
    """Like `start`, in per cent of the picture's width."""
    label: str


class Pool(NamedTuple):
    title: str
    held: list[Bar]
    request: Bar
    caption: str


_MEASURES: dict[str, tuple[Callable[[Sample], float | None], Callable[[float], str]]] = {
    "CPU": (lambda s: s.cores, lambda cores: f"{cores:.1f} cores"),
    "Resident memory": (lambda s: s.resident_bytes, lambda size: format_size(int(size))),
    "GPU busy": (lambda s: s.gpu_busy, lambda _: "busy"),
    "GPU memory": (lambda s: s.gpu_bytes, lambda size: format_size(int(size))),
}


def history(incident: Incident) -> History | None:
    snapshot, diagnosis = incident.snapshot, incident.diagnosis
    named = {p.pid: (f"pid {p.pid}" if p.rank is None else f"rank {p.rank}", p.samples) for p in snapshot.processes}
    named |= {k.pid: (f"pid {k.pid} (killed)", k.samples) for k in snapshot.kills if k.pid and k.samples}
    series = [(name, samples) for name, samples in named.values() if len(samples) > 1]
    series = sorted(series, key=lambda each: -max(sample.resident_bytes for sample in each[1]))[:MOST_SERIES]
    span = max((sample.age for _, samples in series for sample in samples), default=0)
    if span <= 0:
        return None

    def x(age: float) -> float:
        return round(RIGHT - (RIGHT - LEFT) * min(1, max(0, age / span)), 1)

    charts = []
    for title, (measure, words) in _MEASURES.items():
        values = [[(s.age, value) for s in samples if (value := measure(s)) is not None] for _, samples in series]
        if any(values):
            top = max(1, *(value for each in values for _, value in each))
            points = (
                " ".join(f"{x(age)},{BOTTOM - (BOTTOM - TOP) * v / top:.1f}" for age, v in each) for each in values
            )
            charts.append(Chart(title, words(top), [Curve(*curve) for curve in enumerate(points)]))
    if (pace := pace_of(incident)) and pace.times:
        charts.insert(0, _step_times(pace, x))
    ages = [event.age for event in snapshot.oom if event.is_failure and event.age is not None]
    stall = x(diagnosis.stalled_for) if diagnosis.verdict in ALARMING and diagnosis.stalled_for else None
    return History(charts, [name for name, _ in series], format_duration(span), stall, sorted(set(map(x, ages))))


def _step_times(pace: Pace, x: Callable[[float], float]) -> Chart:
    """Plot the steps that have ended. The present one shows as the time without progress."""
    top = max(1e-4, *(each.seconds for each in pace.times))
    points = " ".join(f"{x(each.age)},{BOTTOM - (BOTTOM - TOP) * each.seconds / top:.1f}" for each in pace.times)
    return Chart("Time of a step", format_step_time(top), [Curve(0, points)])


def time_spent(incident: Incident) -> list[tuple[str, list[Bar]]]:
    """Return each line with a bar for its share of the time, or with two for its time in a step before and now."""
    rows, found = incident.diagnosis.time_spent, []
    top = max((max(row.before or 0, row.after or 0) for row in rows), default=0)
    for row in rows:
        bars = [Bar("s0", 0, round(WIDEST_TIME * row.share, 1), f"{row.share:.0%}")]
        if top:
            bars = [
                Bar(style, 0, round(WIDEST_TIME * seconds / top, 1), format_step_time(seconds) if seconds else "none")
                for style, seconds in (("s0", row.before or 0), ("s1", row.after or 0))
            ]
        found.append((row.where, bars))
    return found


def pools(incident: Incident) -> list[Pool]:
    events = [event for event in incident.snapshot.oom if event.severity == "error" and event.requested_bytes]
    return [_pool(event, event.limit_bytes) for event in events if event.limit_bytes][-MOST_POOLS:]


def _pool(event: OomEvent, limit: int) -> Pool:
    asked, used = event.requested_bytes or 0, event.in_use_bytes
    scale = 100 / max(limit, min(asked, LONGEST_BAR * limit))
    parts = []
    if used is not None:
        free, listed = max(0, limit - used), 0
        for chunks in event.largest_chunks:
            size = chunks.bytes_each * chunks.count
            if 0 < size <= used - listed:
                parts.append(("chunk", size, chunks.op or f"{chunks.count} x {format_size(chunks.bytes_each)}"))
                listed += size
        block = min(event.largest_free_bytes or 0, free)
        parts += [
            ("used", used - listed, "other chunks" if listed else "in use"),
            ("block", block, "largest free block"),
        ]
        parts.append(("free", free - block, "free, in smaller pieces" if block else "free"))
    bars, start = [], 0.0
    for style, size, label in parts or [("free", limit, "limit")]:
        if size > 0:
            bars.append(
                Bar(style, round(start, 2), round(size * scale, 2), summary.clip(f"{label}: {format_size(size)}", 80))
            )
            start += size * scale
    cut = f" ({asked / limit:,.0f} times the limit; not to scale)" if asked > LONGEST_BAR * limit else ""
    request = Bar("request", 0, round(max(0.3, min(100, asked * scale)), 2), f"Requested: {format_size(asked)}{cut}")
    caption = f"Limit {format_size(limit)}" + ("" if used is None else f", {format_size(used)} in use")
    return Pool(summary.clip(f"{memory.headline(event)}: {event.cause}", 300), bars, request, caption)
