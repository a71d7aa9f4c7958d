"""What happened to a job that no snapshot shows: deaths, uncaught exceptions, exits and forks."""

import ast
import os
import signal
from collections import deque
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.structs import replace

from hangdoc.capture.clock import Clock
from hangdoc.diagnose.threads.stacks import users_line
from hangdoc.linux.procfs import Identity, Stat
from hangdoc.model.memory import Listing, OomEvent
from hangdoc.model.snapshot import Event, EventKind, Frame, Process
from hangdoc.parse.oom.log import read_failure

MOST_OF_A_KIND = 200
MOST_LISTINGS = 8
LONGEST_RECORD = 4096


class HookRecord(msgspec.Struct):
    kind: EventKind | Literal["asked"]
    pid: int
    text: str = ""
    failure: str = ""
    thread: str = ""
    status: int | None = None
    parent: int | None = None
    threads: int | None = None
    frames: tuple[tuple[str, str, int], ...] = ()


class History:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._events: dict[EventKind, deque[tuple[float | None, Event, OomEvent | None]]] = {}
        self._asked: deque[tuple[int, int | None]] = deque(maxlen=MOST_OF_A_KIND * 5)
        self._zombies: set[Identity] = set()
        self._listings: deque[tuple[Listing, float]] = deque(maxlen=MOST_LISTINGS)
        self._unfinished = b""
        self.thread_starved_at = 0.0
        """When a thread last died of a failed allocation."""

    def feed(self, data: bytes) -> bool:
        """Lines from the hook, which is the job's to tamper with. True if any calls for a look."""
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished, urgent = rest[:LONGEST_RECORD], False
        for line in lines:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                fields = msgspec.convert(ast.literal_eval(line[:LONGEST_RECORD].decode()), dict[str, object])
                if fields.get("kind") == "listing":
                    self._listings.append((msgspec.convert(fields, Listing), self._clock.now))
                else:
                    urgent |= self._add_record(msgspec.convert(fields, HookRecord))
        return urgent

    def _add_record(self, record: HookRecord) -> bool:
        if record.kind == "asked":
            self._asked.append((record.pid, record.status))
            return False
        if record.kind == "death":
            return self.add_death(record.pid, record.parent, record.status or 0, self._clock.now)
        frames = tuple(Frame("python", *frame) for frame in record.frames)
        event = Event(record.kind, record.pid, None, record.text, record.thread, record.status, record.parent, frames)
        self._add(replace(event, threads=record.threads), self._clock.now, read_failure(record.failure))
        return record.kind in ("exception", "thread-exception") or bool(record.status)

    def add_death(self, pid: int, parent: int | None, status: int, moment: float | None) -> bool:
        """A worker that retires, or that its parent told to stop, is no death."""
        expected = status in (0, -signal.SIGPIPE) or any(asked == (pid, status) for asked in self._asked)
        if expected or any(event.pid == pid for _, event, _ in self._events.get("death", ())):
            return False
        name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
        self._add(Event("death", pid, text=name if status < 0 else "", status=status, parent=parent), moment, None)
        return True

    def note_zombies(self, zombies: Sequence[Stat], moment: float | None) -> None:
        for zombie in zombies:
            if zombie.identity not in self._zombies:
                with suppress(ValueError):
                    self.add_death(zombie.pid, zombie.ppid, os.waitstatus_to_exitcode(zombie.wait_status), moment)
        self._zombies = {zombie.identity for zombie in zombies}

    def note_uncaught(self, process: Process, log_tail: Sequence[str], moment: float | None) -> None:
        """The exception that was read from a process's memory, where the hook did not tell of it."""
        if not process.uncaught or any(event.pid == process.pid for _, event, _ in self._events.get("exception", ())):
            return
        name = process.uncaught.partition(":")[0]
        printed = [index for index, line in enumerate(log_tail) if line.partition(":")[0].endswith(name)]
        failure = read_failure(process.uncaught) or (
            read_failure("\n".join(log_tail[printed[-1] :])) if printed else None
        )
        self._add(Event("exception", process.pid, text=name), moment, failure)

    def forget_all_but(self, living: Container[int]) -> None:
        """What a process did matters no more once it is gone, unless memory was the reason."""
        for kind, entries in self._events.items():
            if kind != "death":
                kept = [entry for entry in entries if entry[1].pid in living or entry[2]]
                self._events[kind] = deque(kept, maxlen=MOST_OF_A_KIND)

    def events(self) -> tuple[Event, ...]:
        """Oldest first."""
        return tuple(replace(event, age=self._clock.age(moment)) for moment, event, _ in self._entries())

    def failures(self) -> list[OomEvent]:
        return [replace(failure, age=self._clock.age(moment)) for moment, _, failure in self._entries() if failure]

    def listings(self) -> list[tuple[Listing, float]]:
        """Each with its age."""
        return [(listing, self._clock.age(moment) or 0.0) for listing, moment in self._listings]

    def _entries(self) -> list[tuple[float | None, Event, OomEvent | None]]:
        return sorted((entry for entries in self._events.values() for entry in entries), key=lambda e: e[0] or 0)

    def _add(self, event: Event, moment: float | None, failure: OomEvent | None) -> None:
        entries = self._events.setdefault(event.kind, deque(maxlen=MOST_OF_A_KIND))
        failure = failure and replace(failure, pid=event.pid, asked_at=users_line(event.pid, event.frames))
        if failure and event.kind == "thread-exception":
            self.thread_starved_at = self._clock.now
        entries.append((moment, replace(event, out_of_memory=failure is not None), failure))
