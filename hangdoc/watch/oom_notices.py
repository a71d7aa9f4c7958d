"""Tell, once, of the workers and threads that a job has lost for lack of memory and gone on without."""

from msgspec.structs import replace

from hangdoc.track.tracker import Tracker
from hangdoc.watch.settings import Settings

GOES_ON = 10.0
"""Seconds that a job must outlive a loss. One that fails sooner gets a report, which tells of the loss too."""


class OomNotices:
    def __init__(self, tracker: Tracker, settings: Settings) -> None:
        self._tracker, self._told_until = tracker, 0.0
        self._delay = min(GOES_ON, settings.stall)
        # Under `guard()` the job explains its threads' failures itself, and `attach` always prints a whole report.
        self._of_threads, self._wanted = settings.mode != "guard", settings.mode != "attach"

    def is_due(self) -> bool:
        tracker = self._tracker
        lost_at = max(tracker.oom_kills.latest, tracker.history.thread_starved_at if self._of_threads else 0.0)
        return self._wanted and self._told_until < lost_at <= tracker.timeline.now - self._delay

    def take(self) -> str:
        """Return the notice that is due, which is then taken as told, or else an empty text."""
        if not self.is_due():
            return ""
        from hangdoc.report import memory, summary

        now = self._tracker.timeline.now
        since, self._told_until = now - self._told_until, now
        snapshot = self._tracker.snapshot(curves=True)
        new = (event for event in snapshot.oom if event.age is not None and event.age < since)
        lost = tuple(event for event in new if event.severity == "kill" or (self._of_threads and event.pid))
        if not lost:
            return ""
        kills = tuple(kill for kill in snapshot.kills if kill.is_shortage)
        victims = " and ".join(sorted({"a process" if event.severity == "kill" else "a thread" for event in lost}))
        lines = memory.indented(replace(snapshot, oom=lost, kills=kills))
        return "\n".join(map(summary.plain, [f"hangdoc: {victims} of the job died for lack of memory.", *lines]))
