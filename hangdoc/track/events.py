"""Remember what happened to a job that no look shows: deaths, uncaught exceptions, exits and forks."""

import signal
from collections import deque
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.diagnose.threads.stacks import users_line
from hangdoc.model.look import FailedTask, HookRecord
from hangdoc.model.memory import Listing, OomEvent
from hangdoc.model.reach import Reach
from hangdoc.model.snapshot import Alarm, Event, EventKind, Frame, Process
from hangdoc.parse.oom.log import read_failure
from hangdoc.track.timeline import Timeline

MOST_OF_A_KIND = 200
MOST_LISTINGS = 8
MOST_PROGRAMS = 5000
ALARM_LAG = 1.0
"""Seconds for which an alarm still counts after it was due."""


LEAST_LOSSES = 3
SHORTEST_RESPITE, LONGEST_GAP = 2.0, 60.0
"""Workers have stopped dying after twice the longest gap between their deaths, kept within these many seconds."""


class _Entry(NamedTuple):
    moment: float | None
    """It is None for what had happened before the watch began."""
    event: Event
    failure: OomEvent | None


class _Losses(NamedTuple):
    """The deaths of one process's workers, one after another."""

    first: float
    latest: float
    longest_gap: float = 0.0
    deaths: int = 1


class History:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._entries: dict[EventKind, deque[_Entry]] = {}
        self._asked: deque[tuple[int, int | None]] = deque(maxlen=MOST_OF_A_KIND * 5)
        self._listings: deque[tuple[Listing, float]] = deque(maxlen=MOST_LISTINGS)
        self._is_python: dict[int, bool] = {}
        self._alarms: dict[int, float] = {}
        """When SIGALRM will end a process, by its PID."""
        self._losses: dict[int | None, _Losses] = {}
        self._failed_tasks: dict[int, set[tuple[int, str]]] = {}
        self.thread_starved_at = 0.0
        """When a thread last died of a failed allocation."""

    def note_record(self, record: HookRecord, moment: float | None) -> bool:
        """Remember a record, and return whether it tells of a failure, which calls for a look."""
        if record.kind == "asked":
            self._asked.append((record.pid, record.status))
            return False
        if record.kind == "alarm":
            self._alarms[record.pid] = self._timeline.now + record.seconds if record.seconds else -ALARM_LAG
            return False
        if record.kind == "death":
            return self._note_death(record, moment)
        frames = tuple(Frame("python", *frame) for frame in record.frames)
        event = Event(record.kind, record.pid, None, record.text, record.thread, record.status, record.parent, frames)
        self._add(replace(event, threads=record.threads), self._timeline.now, read_failure(record.failure))
        return record.kind in ("exception", "thread-exception") or bool(record.status)

    def note_program(self, pid: int, is_python: bool) -> None:
        """Remember what a process is, since its death may be heard of only after it has gone."""
        self._is_python[pid] = is_python
        if len(self._is_python) > MOST_PROGRAMS:
            del self._is_python[next(iter(self._is_python))]

    def note_failed_tasks(self, pid: int, tasks: Sequence[FailedTask]) -> None:
        for task in tasks:
            if (task.id, task.name) not in self._failed_tasks.get(pid, ()):
                event = Event("task-exception", pid, text=task.error, thread=task.name, frames=task.frames)
                self._add(event, self._timeline.now, read_failure(task.error))
        self._failed_tasks[pid] = {(task.id, task.name) for task in tasks}

    def note_dead_threads(self, pid: int, reaches: Mapping[str, Reach]) -> None:
        entries = self._entries.get("thread-exception", deque())
        for index, entry in enumerate(list(entries)):
            if entry.event.pid == pid:
                entries[index] = entry._replace(event=replace(entry.event, reach=reaches.get(entry.event.thread)))

    def losing_workers_for(self, pid: int) -> float | None:
        losses, now = self._losses.get(pid), self._timeline.now
        if not losses or losses.deaths < LEAST_LOSSES or _are_over(losses, now):
            return None
        return round(now - losses.first, 1)

    def note_listing(self, listing: Listing) -> None:
        self._listings.append((listing, self._timeline.now))

    def note_uncaught(self, process: Process, log_tail: Sequence[str], moment: float | None) -> None:
        """Remember the exception that was read from a process's memory, unless the hook has told of it."""
        if not process.uncaught or self._has("exception", process.pid):
            return
        name = process.uncaught.partition(":")[0]
        printed = [index for index, line in enumerate(log_tail) if line.partition(":")[0].endswith(name)]
        failure = read_failure(process.uncaught)
        if not failure and printed:
            failure = read_failure("\n".join(log_tail[printed[-1] :]))
        self._add(Event("exception", process.pid, text=name), moment, failure)

    def forget_all_but(self, living: Container[int]) -> None:
        """Forget what the processes that are gone did, apart from their deaths and their memory failures."""
        self._alarms = {pid: due for pid, due in self._alarms.items() if due + ALARM_LAG > self._timeline.now}
        self._losses = {pid: losses for pid, losses in self._losses.items() if pid in living}
        self._failed_tasks = {pid: tasks for pid, tasks in self._failed_tasks.items() if pid in living}
        for kind, entries in self._entries.items():
            if kind not in ("death", "termination"):
                kept = [entry for entry in entries if entry.event.pid in living or entry.failure]
                self._entries[kind] = deque(kept, maxlen=MOST_OF_A_KIND)

    def alarm(self, pid: int) -> Alarm | None:
        due = self._alarms.get(pid)
        return None if due is None else Alarm(round(max(0.0, due - self._timeline.now), 1))

    def events(self) -> tuple[Event, ...]:
        """Return every event, oldest first."""
        return tuple(replace(entry.event, age=self._timeline.age(entry.moment)) for entry in self._in_order())

    def failures(self) -> list[OomEvent]:
        age = self._timeline.age
        return [replace(entry.failure, age=age(entry.moment)) for entry in self._in_order() if entry.failure]

    def listings(self) -> list[tuple[Listing, float]]:
        """Return each allocation listing with its age."""
        return [(listing, self._timeline.age(moment) or 0.0) for listing, moment in self._listings]

    def _note_death(self, record: HookRecord, moment: float | None) -> bool:
        pid, parent, status = record.pid, record.parent, record.status or 0
        # A worker that retires, or that its parent told to stop, is no death.
        if status in (0, -signal.SIGPIPE) or self._has("death", pid):
            return False
        name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
        death = Event("death", pid, text=name if status < 0 else "", status=status, parent=parent)
        death = replace(death, other_program=not self._is_python.get(pid, not record.other_program))
        if (pid, status) in self._asked:
            self._entries.pop("termination", None)  # A pool ends all its workers so, and only the latest is kept.
            self._add(replace(death, kind="termination"), moment, None)
            return False
        for _, cause, _ in self._entries.get("exception", ()):
            if cause.pid == pid:
                death = replace(death, error=cause.text, frames=cause.frames)
        self._add(death, moment, None)
        self._note_loss(parent)
        return True

    def _note_loss(self, parent: int | None) -> None:
        losses, now = self._losses.get(parent), self._timeline.now
        if not losses or _are_over(losses, now):
            self._losses[parent] = _Losses(now, now)
        else:
            gap = max(losses.longest_gap, now - losses.latest)
            self._losses[parent] = _Losses(losses.first, now, gap, losses.deaths + 1)

    def _has(self, kind: EventKind, pid: int) -> bool:
        return any(entry.event.pid == pid for entry in self._entries.get(kind, ()))

    def _in_order(self) -> list[_Entry]:
        return sorted((entry for entries in self._entries.values() for entry in entries), key=lambda e: e.moment or 0)

    def _add(self, event: Event, moment: float | None, failure: OomEvent | None) -> None:
        entries = self._entries.setdefault(event.kind, deque(maxlen=MOST_OF_A_KIND))
        failure = failure and replace(failure, pid=event.pid, asked_at=users_line(event.pid, event.frames))
        if failure and event.kind == "thread-exception":
            self.thread_starved_at = self._timeline.now
        entries.append(_Entry(moment, replace(event, out_of_memory=failure is not None), failure))


def _are_over(losses: _Losses, now: float) -> bool:
    # A pool's workers die together, so the first deaths do not show how long the next ones will take to start.
    respite = max(SHORTEST_RESPITE, 2 * losses.longest_gap) if losses.longest_gap else LONGEST_GAP
    return now - losses.latest > min(respite, LONGEST_GAP)
