"""Remember for how long each Python thread has done nothing but compute, and for how long in one place."""

from typing import NamedTuple

from hangdoc.libraries.source_files import is_users_file
from hangdoc.model.look import ProcessLook, ThreadCounts
from hangdoc.model.snapshot import Computing, Frame
from hangdoc.track.timeline import Timeline

BUSY = 0.5
"""A thread that a look finds waiting still computes, if it has used this share of a core since the last."""
POOL_BUSY = 0.05
"""The same for native threads together. It is far above their heartbeats, and is met on a crowded machine too."""


class _Past(NamedTuple):
    counts: ThreadCounts
    frames: tuple[Frame, ...]
    since: float
    in_function_since: float
    in_call_since: float
    loop_is_users: bool = False
    """Whether the user's function has been seen to run by itself, and not only to wait for a library's call."""


def _function(frames: tuple[Frame, ...]) -> tuple[object, ...]:
    """Return what stays the same while a thread is in one call of the user's innermost function."""
    own = [frame for frame in frames if is_users_file(frame.file or "")]
    return (own[0].file, own[0].function, *own[1:]) if own else ()


class TrackedComputing:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._threads: dict[int | None, _Past] = {}
        self._socket_bytes: dict[str, int] = {}
        self._native: dict[int, ThreadCounts] = {}
        self._looked_at = 0.0

    def note(self, look: ProcessLook, seconds: float, worked_at: float) -> None:
        """Take a look, `seconds` after the last. `worked_at` is when a loop of the process last went on with its work.

        That is progress, as any input or output may be, and the count then starts anew.
        """
        before = self._threads if worked_at <= self._looked_at else {}
        self._threads = {}
        now, threads = self._timeline.now, {thread.tid: thread for thread in look.process.threads}
        # The kernel counts a socket's bytes for no thread, so any may be answering requests in one place.
        may_serve = look.socket_bytes != self._socket_bytes
        self._looked_at, self._socket_bytes = now, look.socket_bytes
        native = [counts for counts in look.counts if not threads[counts.tid].frames]
        pool_computes = self._note_native_threads(native, seconds)
        for counts in look.counts:
            thread, past = threads[counts.tid], before.get(counts.tid)
            is_busy = past and counts.counters[0] - past.counts.counters[0] >= BUSY * seconds * 1e9
            computes = is_busy or thread.wait.kind in ("running", "gil")
            if not (thread.frames and (computes or (pool_computes and thread.wait.kind == "futex"))):
                continue
            if past and not computes and past.counts.counters != counts.counters:
                past = None  # It has been woken, so the pool has finished one call and begun another.
            if not past or (past.counts.read, past.counts.written) != (counts.read, counts.written):
                past = _Past(counts, thread.frames, now, now, now)
            elif may_serve or _function(past.frames) != _function(thread.frames):
                past = _Past(counts, thread.frames, past.since, now, now)
            elif past.frames != thread.frames:
                past = past._replace(frames=thread.frames, in_call_since=now)
            loop_is_users = past.loop_is_users or is_users_file(thread.frames[0].file or "")
            self._threads[counts.tid] = past._replace(counts=counts, loop_is_users=loop_is_users)

    def _note_native_threads(self, now: list[ThreadCounts], seconds: float) -> bool:
        """Return whether they have only computed since the last look, as a pool does for a waiting caller."""
        before, self._native = self._native, {each.tid: each for each in now}
        pairs = [(before[each.tid], each) for each in now if each.tid in before]
        used = sum(after.counters[0] - earlier.counters[0] for earlier, after in pairs)
        is_silent = all((earlier.read, earlier.written) == (after.read, after.written) for earlier, after in pairs)
        return is_silent and used > POOL_BUSY * seconds * 1e9

    def of(self, tid: int | None) -> Computing | None:
        if not (past := self._threads.get(tid)):
            return None
        in_place_since = past.in_function_since if past.loop_is_users else past.in_call_since
        return Computing(round(self._looked_at - past.since, 3), round(self._looked_at - in_place_since, 3))
