"""One process of a job: its last look, its threads' past, and the native stacks that still hold."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.capture.clock import Clock
from hangdoc.capture.native.interleave import interleave
from hangdoc.capture.process import Look
from hangdoc.linux import procfs
from hangdoc.model.snapshot import Frame, Process, Thread
from hangdoc.track.activity import Interval, ProcessActivity
from hangdoc.track.pulse import Pulse

MOST_PROBES = 16


class Unwound(NamedTuple):
    sp: int
    python: tuple[Frame, ...]
    frames: tuple[Frame, ...]


class Member:
    def __init__(self, stat: procfs.Stat, clock: Clock) -> None:
        self.identity, self._clock = stat.identity, clock
        self._unread = Process(stat.pid, ppid=stat.ppid, name=stat.name)
        self.pulse = Pulse(stat.pid, clock)
        self.look: Look | None = None
        self._activity = ProcessActivity(clock)
        self._unwound: dict[int, Unwound] = {}
        self._gaps: tuple[str, ...] = ()
        self._frozen = 0.0
        self._traced = False

    def absorb(self, look: Look, interval: Interval | None) -> None:
        """`interval` is None at the job's first look."""
        self.look = look
        if interval:
            main = look.tasks.get(self.identity.pid)
            at_rest = main and main.state != "R" and main.counters == self.pulse.main
            ran_at = self.pulse.main_ran_at if at_rest else None
            self._activity.update(look, interval._replace(traced=self._traced), ran_at)
        else:
            self._activity.start(look)
        self._traced = False
        self._unwound = {
            thread.tid: known
            for thread in look.process.threads
            if thread.tid and (known := self._unwound.get(thread.tid)) and self._still_holds(known, thread)
        }

    def _still_holds(self, known: Unwound, thread: Thread) -> bool:
        trace = self._activity.traces[thread.tid or 0]
        if trace.spinning:
            return True
        unmoved = trace.task.syscall.sp == known.sp if trace.task.syscall else not trace.computing
        return unmoved and thread.frames == known.python

    def capture(self, in_time: bool) -> None:
        from hangdoc.capture.native.stacks import native_stacks  # A healthy job's watcher never loads it.

        if not self.look or not procfs.alive(self.identity):
            return
        if not in_time:
            self._gaps = ("No native stacks: the time allowed for the whole job ran out.",)
            return
        for trace in [trace for trace in self._activity.traces.values() if trace.spinning][:MOST_PROBES]:
            self.spins(trace.task.tid)
        native = native_stacks(self.identity.pid)
        for trace in self._activity.traces.values():
            trace.interrupted = True
        self._gaps, self._frozen, self._traced = native.gaps, native.frozen, bool(native.stacks)
        self._unwound = {
            tid: Unwound(stack.sp, thread.frames, interleave(stack.frames, thread.frames, self.look.stacks.get(tid)))
            for thread in self.look.process.threads
            if (tid := thread.tid) and (stack := native.stacks.get(tid))
        }

    def glance(self) -> bool:
        """Whether its main thread makes progress that shows without a look. That is noted, for the next one."""
        trace = self._activity.traces.get(self.identity.pid)
        if trace and self.pulse.is_being_woken():
            trace.moved = self._clock.now
            return True
        return False

    def may_spin(self, tid: int, stall: float) -> bool:
        """Whether it has burned CPU in one place for long enough, and has not been found working too recently."""
        trace, now = self._activity.traces.get(tid), self._clock.now
        if not trace or trace.steady_since is None or now - max(trace.steady_since, trace.moved or 0) < stall:
            return False
        return trace.probed_at is None or now - trace.probed_at >= max(stall, (now - trace.steady_since) / 4)

    def spins(self, tid: int) -> bool:
        from hangdoc.capture.probes.spin import is_spinning

        trace = self._activity.traces[tid]
        native = trace.digest is not None or not trace.frames
        trace.spinning, trace.probed_at = is_spinning(self.identity.pid, tid, native), self._clock.now
        trace.interrupted = True
        if trace.spinning:
            trace.moved = max(trace.moved or 0, trace.steady_since or 0)
        return trace.spinning

    def only_seems_to_call(self, tid: int, stall: float) -> bool:
        """Whether its one sign of progress is that something on its network has opened connections."""
        trace = self._activity.traces.get(tid)
        if not trace or trace.called is None:
            return False
        return self._clock.now - max(trace.moved or 0, trace.computed or 0) >= stall

    def note_followed(self, tid: int, offline: bool) -> None:
        trace, self._traced = self._activity.traces[tid], True
        if offline:
            trace.called, trace.offline_at = None, self._clock.now
        elif trace.called is not None:
            trace.moved = self._clock.now

    def process(self, curves: bool) -> Process:
        process = self.look.process if self.look else self._unread
        return replace(
            process,
            threads=tuple(map(self._thread, process.threads)),
            gpu=self.pulse.gpu,
            frozen=self._frozen,
            host=os.uname().nodename,
            samples=self.pulse.samples() if curves else (),
            gaps=(*process.gaps, *(gap for gap in self._gaps if not process.blind or "No native" not in gap)),
        )

    def _thread(self, thread: Thread) -> Thread:
        trace, unwound = self._activity.traces.get(thread.tid or 0), self._unwound.get(thread.tid or 0)
        frames = unwound.frames if unwound else thread.frames
        return replace(
            thread, frames=frames, wait=trace.wait if trace else thread.wait, activity=self._activity.of(thread.tid)
        )
