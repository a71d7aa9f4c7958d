"""Tell, once, of the workers and threads that a job has lost for lack of memory and gone on without."""

from msgspec.structs import replace

from hangdoc.track.tracker import Tracker

GOES_ON = 10.0
"""Seconds. A job that fails sooner after a loss gets a report, which tells of that too."""


class News:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._told_until = tracker, 0.0

    def fresh(self, threads: bool = True) -> str:
        tracker, now = self._tracker, self._tracker.clock.now
        lost_at = max(tracker.losses.latest, tracker.history.thread_starved_at if threads else 0.0)
        if lost_at <= self._told_until or now - lost_at < min(GOES_ON, tracker.settings.stall):
            return ""
        from hangdoc.report import memory, summary

        since, self._told_until = now - self._told_until, now
        snapshot = tracker.snapshot(curves=True)
        new = (event for event in snapshot.oom if event.age is not None and event.age < since)
        lost = tuple(event for event in new if event.severity == "kill" or (threads and event.pid))
        kills = tuple(kill for kill in snapshot.kills if kill.is_shortage)
        lines = memory.indented(replace(snapshot, oom=lost, kills=kills))
        return "\n".join(map(summary.plain, ["hangdoc: the job has lost a part of itself.", *lines])) if lost else ""
