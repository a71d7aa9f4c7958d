"""A job's pace, in words."""

from hangdoc.formats.units import format_duration, format_rate, format_step_time
from hangdoc.model.diagnosis import ALARMING, Incident
from hangdoc.model.snapshot import Pace


def pace_of(incident: Incident) -> Pace | None:
    """Return the pace of the process that the diagnosis is about, or else of the first that has one."""
    paces = {process.pid: process.pace for process in incident.snapshot.processes if process.pace}
    pids = (*(link.pid for link in incident.diagnosis.chain), *paces)
    return next((paces[pid] for pid in pids if pid in paces), None)


def time_spent(incident: Incident) -> tuple[str, ...]:
    """Return a table of the lines in which the time goes, with the time of a step before beside that after."""
    rows = incident.diagnosis.time_spent
    width = max((len(row.where) for row in rows), default=0)
    lines = []
    for row in rows:
        lines.append(f"  {row.share:4.0%}  {row.where:{width}}")
        if row.before is not None and row.after is not None:
            before = format_step_time(row.before) if row.before else "none"
            lines[-1] += f"   {format_step_time(row.after)} a step, before {before}"
    return tuple(line.rstrip() for line in lines)


def sentence(incident: Incident) -> str:
    pace = pace_of(incident)
    if not pace:
        return ""
    source = f"Counted by {pace.source}."
    if not pace.in_loop:
        return f"It left its loop after step {pace.step}, {format_duration(pace.current)} ago. {source}"
    if incident.diagnosis.verdict in ALARMING or pace.is_overdue(incident.snapshot.stall):
        before = f"; the longest before it took {format_step_time(pace.longest)}" if pace.longest else ""
        return f"Step {pace.step} has taken {format_duration(pace.current)}{before}. {source}"
    if pace.slowdown:
        return f"Step {pace.step}. It has been slower for {format_duration(pace.slowdown.age)}. {source}"
    return f"Step {pace.step}, at {format_rate(pace.rate)}. {source}"
