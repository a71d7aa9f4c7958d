"""One process of a job: its last look, its threads' past, and the native stacks that still hold."""

from collections.abc import Container

from msgspec.structs import replace

from hangdoc.libraries.source_files import is_asyncio_file, package_of
from hangdoc.model.look import CollectiveLook, NativeLook, NewProcess, ProcessLook, Unwound
from hangdoc.model.reach import Handler, ProcessReach, Reach, union
from hangdoc.model.snapshot import Alarm, Clients, Frame, Process, Thread
from hangdoc.model.test_runs import Stage
from hangdoc.track.activity import ProcessActivity
from hangdoc.track.computing import TrackedComputing
from hangdoc.track.pace import TrackedPace
from hangdoc.track.signs import Interval
from hangdoc.track.tasks import TrackedTasks
from hangdoc.track.timeline import Timeline
from hangdoc.track.usage import Usage


class TrackedProcess:
    def __init__(self, new: NewProcess, host: str, timeline: Timeline, started_at: float | None, stall: float) -> None:
        """`started_at` is None for a process that was there before the watch began."""
        self.started_at = started_at
        self.tasks, self.pace = TrackedTasks(timeline), TrackedPace(timeline, stall)
        self._computing = TrackedComputing(timeline)
        self.collectives = CollectiveLook(new.pid, None)
        self.pid, self._host, self._timeline = new.pid, host, timeline
        self.usage = Usage(new.main, timeline)
        self.seen = Process(new.pid, ppid=new.ppid, name=new.name)
        """The process as the last look showed it, without its past."""
        self.was_looked_at = False
        self._activity = ProcessActivity(timeline)
        self._unwound: dict[int, tuple[Unwound, tuple[Frame, ...]]] = {}
        """Each thread's whole stack, with the Python frames that it had when that was read."""
        self._gaps: tuple[str, ...] = ()
        self._frozen = 0.0
        self._traced = self._was_unwound = False
        self._reach: ProcessReach | None = None
        self._reaches: dict[int | None, Reach] = {}
        self._heirs: set[int | None] = set()
        """The threads whose reach was not read, but taken from those that could have started them."""
        self._sought: dict[int | None, tuple[Frame, ...]] = {}
        """The Python frames of the threads that are still in the wait in which the reading of reach found them."""
        self._caught_at_reach: tuple[str, ...] = ()
        self._ran_in: set[str] = set()
        """The installed packages in which its main thread has been seen, other than while it imported."""
        self._departures: dict[str, float] = {}
        self._served_at: float | None = None
        self.stage: Stage | None = None
        self._stall = stall

    def note_look(self, look: ProcessLook, interval: Interval | None) -> None:
        """`interval` is None at the job's first look."""
        before, self.seen, self.was_looked_at = self.seen, look.process, True
        if interval:
            self.pace.note_work(self.last_computed(apart_from={counts.tid for counts in look.counts}))
            main = next((counts for counts in look.counts if counts.tid == self.pid), None)
            at_rest = main and main.state != "R" and main.counters == self.usage.main
            ran_at = self.usage.main_ran_at if at_rest else None
            self._note_clients(before.clients or Clients(), look.process.clients or Clients(), interval.seconds)
            self._activity.update(look, interval._replace(traced=self._traced), ran_at)
        else:
            self._activity.start(look)
        self._computing.note(look, interval.seconds if interval else 0, self.pace.worked_at)
        for thread in look.process.threads[:1]:
            self.pace.note_wait(thread.wait)
        self._traced = False
        files = {frame.file or "" for main in look.process.threads[:1] for frame in main.frames}
        if "<frozen importlib._bootstrap>" not in files:
            self._ran_in.update(map(package_of, files))
        self._pass_on_reach(before)
        if self.tasks.latest and _has_left_its_loops(look.process):
            self.tasks = TrackedTasks(self._timeline)
        self.tasks.keep_holders({thread.tid for thread in look.process.threads if not self._has_just_moved(thread)})
        self._unwound = {
            thread.tid: known
            for thread in look.process.threads
            if thread.tid and (known := self._unwound.get(thread.tid)) and self._still_holds(thread, *known)
        }
        self._sought = {
            thread.tid: thread.frames
            for thread in look.process.threads
            if self._sought.get(thread.tid) == thread.frames and not self._has_just_moved(thread)
        }

    def last_computed(self, apart_from: Container[int] = ()) -> float:
        """Return the latest moment at which a thread computed, or 0."""
        pasts = (past for tid, past in self._activity.threads.items() if tid not in apart_from)
        return max((past.computed or 0 for past in pasts), default=0)

    def note_departure(self, child: "TrackedProcess") -> None:
        self._departures |= dict.fromkeys(child._ran_in - {""}, self._timeline.now)

    def note_reach(self, reach: ProcessReach) -> None:
        self._reach, self._caught_at_reach = reach, self.seen.catches
        # A thread may have ended before it could be walked, and what it inherited is then still its heirs'.
        # That says nothing of a wait which the main thread has begun since.
        inherited = {
            tid: each for tid, each in self._reaches.items() if tid in self._heirs and self.pid in self._sought
        }
        self._reaches, self._heirs = inherited, self._heirs - reach.threads.keys()
        self._reaches.update(reach.threads.items())
        self._sought = {thread.tid: thread.frames for thread in self.seen.threads}

    def note_native_look(self, native: NativeLook) -> None:
        self._gaps, self._was_unwound = native.gaps, True
        if native.stacks is None:
            return
        for past in self._activity.threads.values():
            past.interrupted |= native.frozen > 0
        self._frozen, self._traced = native.frozen, native.frozen > 0
        self._unwound = {
            thread.tid: (native.stacks[thread.tid], thread.frames)
            for thread in self.seen.threads
            if thread.tid and thread.tid in native.stacks
        }

    def note_rest(self, idle_at: float, busy_at: float | None) -> None:
        self._activity.note_rest(idle_at, busy_at)

    def note_woken(self) -> None:
        if past := self._activity.threads.get(self.pid):
            past.moved = self._timeline.now

    def note_stage(self, stage: Stage | None) -> None:
        """A run of pytest that has come to another stage has moved. One test's pace says nothing of the next one's."""
        if stage and self.stage and stage.test != self.stage.test:
            self.pace = TrackedPace(self._timeline, self._stall)
        self.stage = stage
        self.note_woken()

    def note_spin_probe(self, tid: int, spinning: bool, in_driver: bool) -> None:
        past = self._activity.threads[tid]
        past.in_driver = in_driver
        past.spinning, past.probed_at, past.interrupted = spinning, self._timeline.now, True
        if spinning:
            past.moved = max(past.moved or 0, past.steady_since or 0)

    def note_call_probe(self, tid: int, offline: bool) -> None:
        past, self._traced = self._activity.threads[tid], True
        if offline:
            past.called, past.offline_at = None, self._timeline.now
        elif past.called is not None:
            past.moved = self._timeline.now

    @property
    def spinners(self) -> list[int]:
        """The threads that were spinning when they were last probed."""
        return [tid for tid, past in self._activity.threads.items() if past.spinning]

    def is_in_native_call(self, tid: int) -> bool:
        past = self._activity.threads[tid]
        return past.digest is not None or not past.frames

    def may_spin(self, tid: int, stall: float) -> bool:
        """Return whether a thread has burned CPU in one place for `stall`, and was not lately found to be working."""
        past, now = self._activity.threads.get(tid), self._timeline.now
        if not past or past.steady_since is None or now - max(past.steady_since, past.moved or 0) < stall:
            return False
        return past.probed_at is None or now - past.probed_at >= max(stall, (now - past.steady_since) / 4)

    def only_seems_to_call(self, tid: int, stall: float) -> bool:
        """Return whether a thread's one sign of progress is that something on its network has opened connections."""
        past = self._activity.threads.get(tid)
        if not past or past.called is None:
            return False
        return self._timeline.now - past.progressed >= stall

    def process(self, curves: bool, alarm: Alarm | None, losing_workers_for: float | None) -> Process:
        """Return the process with all that is remembered of it. `curves` adds its samples; `alarm` is the hook's."""
        seen, reach = self.seen, self._reach
        native_gaps = (gap for gap in self._gaps if not seen.blind or "No native" not in gap)
        process = replace(
            seen,
            threads=tuple(map(self._thread, seen.threads)),
            gpu=self.usage.gpu,
            frozen=self._frozen,
            host=self._host,
            samples=self.usage.samples() if curves else (),
            gaps=(*seen.gaps, *native_gaps, *(reach.gaps if reach else ()), *self.tasks.gaps, *self.collectives.gaps),
            handlers=self._handlers(),
            parked=reach.parked if reach and self.pid in self._sought else "",
            alarm=seen.alarm or alarm,
            unwound=self._was_unwound,
            tasks=self.tasks.latest,
            tasks_age=self._timeline.age(self.tasks.read_at) or 0.0,
            clients=seen.clients and replace(seen.clients, served=self._timeline.age(self._served_at)),
            age=self._timeline.age(self.started_at),
            losing_workers_for=losing_workers_for,
            departures=tuple((name, self._timeline.age(at) or 0.0) for name, at in sorted(self._departures.items())),
            collectives=self.collectives.record,
            pace=self.pace.pace(curves),
            profile=self.pace.profile(),
        )
        return _in_test(process, self.stage) if self.stage else process

    def _note_clients(self, before: Clients, now: Clients, seconds: float) -> None:
        if before.unanswered and now.oldest < before.oldest + seconds / 2:
            self._served_at = self._timeline.now

    def _pass_on_reach(self, before: Process) -> None:
        """Give a thread that has taken another's place, as a renewed timer does, the reach of all that could start it.

        Those have ended or have just moved. Any other that could is live or not cleared, and counts for itself.
        """
        now, earlier = ({each.tid: each for each in process.threads} for process in (self.seen, before))
        ended = {tid for tid in earlier.keys() - now.keys() if tid and (earlier[tid].frames or tid in self._reaches)}
        moved = {tid for tid in now if tid and tid in earlier and now[tid].frames and self._has_just_moved(now[tid])}
        not_cleared = {tid for tid in moved if (reach := self._reaches.get(tid)) and reach.partial}
        parents = [self._reaches.get(tid) for tid in ended | (moved - not_cleared)]
        if ended and all(reach and not reach.partial for reach in parents):
            heirs = now.keys() - earlier.keys() - {None}
            self._reaches |= dict.fromkeys(heirs, union(list(filter(None, parents))))
            self._heirs |= heirs
        self._reaches = {tid: reach for tid, reach in self._reaches.items() if tid in now}
        self._heirs &= now.keys()

    def _handlers(self) -> tuple[Handler, ...] | None:
        read = self._reach.handlers if self._reach else None
        if read is None or self.seen.handlers is None or self.seen.catches != self._caught_at_reach:
            return self.seen.handlers
        return tuple(Handler(name, reach) for name, reach in read.items())

    def _has_just_moved(self, thread: Thread) -> bool:
        past = self._activity.threads.get(thread.tid or 0)
        return not past or self._timeline.now in (past.moved, past.chatted, past.computed)

    def _still_holds(self, thread: Thread, unwound: Unwound, python: tuple[Frame, ...]) -> bool:
        past = self._activity.threads[thread.tid or 0]
        if past.spinning:
            return True
        pointer = past.counts.stack_pointer
        unmoved = not past.computing if pointer is None else pointer == unwound.stack_pointer
        return unmoved and thread.frames == python

    def _thread(self, thread: Thread) -> Thread:
        past, known = self._activity.threads.get(thread.tid or 0), self._unwound.get(thread.tid or 0)
        return replace(
            thread,
            frames=known[0].frames if known else thread.frames,
            wait=self.tasks.with_holder(thread.tid, past.wait if past else thread.wait),
            activity=self._activity.of(thread.tid),
            daemon=past.daemon if past and thread.frames else thread.daemon,
            reach=self._reaches.get(thread.tid),
            sought=thread.tid in self._sought,
            computing=self._computing.of(thread.tid),
        )


def _has_left_its_loops(process: Process) -> bool:
    files = [frame.file or "" for thread in process.threads for frame in thread.frames]
    return bool(files) and not any(map(is_asyncio_file, files))


def _in_test(process: Process, stage: Stage) -> Process:
    """Leave out the plugin's handler, and pytest-timeout's timers, which could only fail the test as hangdoc will."""
    left_out = ["URG"] if stage.can_wake else []
    if stage.has_alarm and stage.can_fail:
        left_out.append("ALRM")
    return replace(
        process,
        stage=stage,
        threads=tuple(each for each in process.threads if not (stage.can_fail and each.tid in stage.timers)),
        catches=tuple(name for name in process.catches if name not in left_out),
        handlers=process.handlers and tuple(each for each in process.handlers if each.signal not in left_out),
    )
