"""Remember what only explains a hang: the errors that nothing raised, and what a capture read of the waits."""

import re
from collections import deque
from collections.abc import Container, Sequence

from msgspec.structs import replace

from hangdoc.model.look import CauseLook
from hangdoc.model.snapshot import Event, Frame, Process, Thread
from hangdoc.track.timeline import Timeline

MOST_PRINTED = 8
ERRNO = re.compile(r"\[Errno \d+\] ([A-Za-z/ ]{1,60})")

Place = tuple[str, tuple[tuple[str | None, int | None], ...]]


class TrackedCauses:
    def __init__(self, root: int, timeline: Timeline) -> None:
        self._root, self._timeline = root, timeline
        self._tail: Sequence[str] = ()
        self._in_tail: set[Place] = set()
        self._printed: deque[tuple[Event, float | None]] = deque(maxlen=MOST_PRINTED)
        self._looks: dict[int, tuple[CauseLook, float, dict[int | None, tuple[Frame, ...]]]] = {}
        """Each process's latest reading, with its moment and the Python frames that the threads then had."""

    def note_output(self, tail: Sequence[str], moment: float | None) -> None:
        """Remember the tracebacks that are new among the job's last lines. Which process printed one is not known."""
        if tail == self._tail:
            return
        self._tail, before, self._in_tail = tail, self._in_tail, set()
        if not any('File "' in line for line in tail):
            return
        from hangdoc.parse.stacks import read_stacks

        for found in read_stacks("\n".join(tail)).history:
            dropped = _is_in(found, "/multiprocessing/queues.py", "_feed") and _is_in(found, "/reduction.py", "dumps")
            event = Event("dropped-item" if dropped else "printed-error", self._root, None, _error(found.text))
            self._in_tail.add(_place(found))
            if _place(found) not in before:
                self._printed.append((replace(event, thread=found.thread, frames=found.frames), moment))

    def note_look(self, look: CauseLook, seen: Process) -> None:
        self._looks[look.pid] = look, self._timeline.now, {thread.tid: thread.frames for thread in seen.threads}

    def forget_all_but(self, living: Container[int]) -> None:
        self._looks = {pid: each for pid, each in self._looks.items() if pid in living}

    def added_to(self, history: tuple[Event, ...]) -> tuple[Event, ...]:
        """Return a history with these errors in it, oldest first. One that is known in two ways is given once."""
        if not (self._looks or self._printed):
            return history
        age = self._timeline.age
        kept = [
            replace(event, age=None if event.age is None else age(moment - event.age))
            for look, moment, _ in self._looks.values()
            for event in look.errors
        ]
        known = set(map(_place, (*history, *kept)))
        printed = [replace(event, age=age(moment)) for event, moment in self._printed if _place(event) not in known]
        return tuple(sorted((*history, *kept, *printed), key=lambda event: -_age(event)))

    def with_waits(self, process: Process) -> Process:
        """Return the process with what was read of those of its threads that are still in the same place."""
        if process.pid not in self._looks:
            return process
        look, _, frames = self._looks[process.pid]

        def completed(thread: Thread) -> Thread:
            if not thread.tid or frames.get(thread.tid) != tuple(f for f in thread.frames if f.kind == "python"):
                return thread
            return replace(thread, ended_by=look.ended_by.get(thread.tid, ()), lock_of=look.lock_of.get(thread.tid, ""))

        return replace(process, threads=tuple(map(completed, process.threads)), gaps=(*process.gaps, *look.gaps))


def _age(event: Event) -> float:
    return float("inf") if event.age is None else event.age


def _is_in(event: Event, file: str, function: str) -> bool:
    return any(frame.function == function and (frame.file or "").endswith(file) for frame in event.frames)


def _error(line: str) -> str:
    """Return an exception's type, with the system's words for its errno. The rest of its line may be the job's data."""
    name, errno = line.partition(":")[0].rpartition(".")[2], ERRNO.search(line)
    return f"{name} ({errno[1].strip()})" if errno else name


def _place(event: Event) -> Place:
    name = (event.error or event.text).partition(":")[0].partition(" ")[0].rpartition(".")[2]
    return name, tuple((frame.file, frame.line) for frame in event.frames[:1])
