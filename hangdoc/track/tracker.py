"""Take a job's observations one after another, and make a snapshot of it at any point."""

from msgspec.structs import replace

from hangdoc.diagnose.oom import shortage
from hangdoc.model.collectives import HangLine
from hangdoc.model.leftovers import Leftover
from hangdoc.model.look import (
    CallProbe,
    CauseLook,
    Changes,
    CollectiveLook,
    DriverLog,
    GpuUse,
    GrowingStack,
    JobEnd,
    LeftBehind,
    Look,
    NativeLook,
    Observation,
    Output,
    Pulse,
    ReachLook,
    SpinProbe,
    StackSamples,
    StageLook,
    StepLook,
    TaskLook,
    Woken,
)
from hangdoc.model.programs import names_python
from hangdoc.model.snapshot import Card, Process, Snapshot
from hangdoc.track.causes import TrackedCauses
from hangdoc.track.events import History
from hangdoc.track.oom_kills.attribution import KILLED, Departure, OomKills
from hangdoc.track.oom_kills.last_stacks import LastStacks
from hangdoc.track.signs import Interval
from hangdoc.track.timeline import Timeline
from hangdoc.track.tracked_process import TrackedProcess
from hangdoc.track.usage import BUSY_SHARE


class Tracker:
    def __init__(self, root: int, stall: float, host: str, command: tuple[str, ...] = ()) -> None:
        """`command` stands in for the root's own, in case the job ends before any look has seen it."""
        self.root, self._stall, self._host, self._command = root, stall, host, command
        self.timeline = Timeline()
        self.processes: dict[int, TrackedProcess] = {}
        self.history = History(self.timeline)
        self._causes = TrackedCauses(root, self.timeline)
        self.oom_kills = OomKills(root, self.timeline)
        self.last_stacks = LastStacks(self.timeline)
        self._has_new_failure = False
        self._output = Output()
        self._taken = ""
        self._first_look_at: float | None = None
        self._last_look_at: float | None = None
        self._since_last_look: float | None = None
        self._stopped_at = 0.0
        self._connections = self._accepted = 0
        self._accepted_at: float | None = None
        self._gaps: tuple[str, ...] = ()
        self._gpu_gap = ""
        self._cards: tuple[Card, ...] = ()
        self._driver_log: tuple[HangLine, ...] = ()
        self._lost_ranks: dict[int, float] = {}
        self._end: JobEnd | None = None
        self._leftovers: tuple[Leftover, ...] = ()
        self._busy_at: float | None = None
        self._idle_at: float | None = None

    def add(self, seen: Observation) -> None:
        match seen:
            case Pulse():
                self._add_pulse(seen)
            case Look():
                self._add_look(seen)
            case JobEnd():
                self._add_end(seen)
            case LeftBehind():
                self._leftovers = seen.leftovers
            case Woken():
                self.processes[seen.pid].note_woken()
            case GpuUse():
                self._add_gpu_use(seen)
            case DriverLog():
                self._driver_log = seen.lines
            case CollectiveLook():
                self.processes[seen.pid].collectives = seen
            case StepLook():
                self.processes[seen.pid].pace.note(seen)
            case StackSamples():
                for sample in seen.samples:
                    self.processes[sample.pid].pace.samples.note(seen.at, sample, seen.dense)
            case NativeLook():
                self.processes[seen.pid].note_native_look(seen)
            case ReachLook():
                self.processes[seen.pid].note_reach(seen.reach)
                self.history.note_dead_threads(seen.pid, seen.reach.dead)
            case TaskLook():
                self.processes[seen.pid].tasks.note(seen)
                self.history.note_failed_tasks(seen.pid, seen.failed)
            case CauseLook():
                self._causes.note_look(seen, self.processes[seen.pid].seen)
            case StageLook():
                self.processes[seen.pid].note_stage(seen.stage)
            case SpinProbe():
                self.processes[seen.pid].note_spin_probe(seen.tid, seen.spinning, seen.in_driver)
            case CallProbe():
                for pid, tid in seen.threads:
                    self.processes[pid].note_call_probe(tid, seen.offline)
            case GrowingStack():
                self.last_stacks.note_stack(seen.pid, seen.frames)

    @property
    def has_ended(self) -> bool:
        return self._end is not None

    def take_new_failure(self) -> bool:
        """Return whether the job has reported a failure since this was last asked, or since the last look."""
        failed, self._has_new_failure = self._has_new_failure, False
        return failed

    def note_work_in_hand(self, has_any: bool) -> None:
        """Learn where a server's threads rest, from a look that is known to show work in hand, or none.

        It takes two looks with none, since a request may arrive in the middle of one and move a thread from its rest.
        """
        if has_any:
            self._busy_at = self.timeline.now
            return
        earlier, self._idle_at = self._idle_at, self._last_look_at
        if earlier is not None and earlier != self._idle_at:
            for process in self.processes.values():
                process.note_rest(earlier, self._busy_at)

    def overdue_steps(self) -> set[tuple[int, int]]:
        """Return the PID and the number of each step that is overdue."""
        paces = ((pid, process.pace.pace()) for pid, process in self.processes.items())
        return {(pid, pace.step) for pid, pace in paces if pace and pace.is_overdue(self._stall)}

    def slowed(self) -> set[int]:
        """Return the PIDs of the processes whose steps have become several times longer."""
        return {pid for pid, process in self.processes.items() if process.pace.is_slow}

    def gpu_memory(self) -> dict[int, int]:
        """Return the bytes of GPU memory that each process holds, for those that hold any."""
        return {pid: held for pid, process in self.processes.items() if (held := process.usage.gpu.used_bytes)}

    def snapshot(self, curves: bool = False) -> Snapshot:
        """Return the job as the last look showed it, with ages counted from now. `curves` adds the samples."""
        age, output, status = self.timeline.age, self._output, self._end.status if self._end else None
        history = self.history.events()
        logged = [[replace(each.event, age=age(each.at)) for each in stream] for stream in output.events]
        rumoured = status == 128 - KILLED or any(event.severity == "kill" for events in logged for event in events)
        kills = self.oom_kills.found([event for event in history if event.kind == "death"], status, rumoured)
        snapshot = Snapshot(
            processes=tuple(
                self._causes.with_waits(
                    each.process(curves, self.history.alarm(pid), self.history.losing_workers_for(pid))
                )
                for pid, each in self.processes.items()
                if each.was_looked_at or curves
            ),
            oom=shortage.join(logged, self.history.failures(), self.history.listings(), kills),
            kills=kills,
            history=self._causes.added_to(history),
            taken=self._taken,
            live=True,
            stall=self._stall,
            observed=age(self._first_look_at) or 0.0,
            since_last_look=self._since_last_look,
            since_progress_mark=self._since_progress_mark(),
            logs=output.names,
            log_tail=output.tail,
            gaps=(*self._gaps, *output.gaps, *filter(None, [self._gpu_gap])),
            cards=self._cards,
            hang_lines=(*(replace(line, age=age(at)) for line, at in output.hang_lines), *self._driver_log),
            lost_ranks=tuple(self._lost_ranks),
            since_connection=age(self._accepted_at),
        )
        return self._as_ended(snapshot, status) if self._end else snapshot

    def _add_pulse(self, pulse: Pulse) -> None:
        self.timeline.now = pulse.at
        for beat in pulse.beats:
            if process := self.processes.get(beat.pid):
                process.usage.note_beat(beat)
                if beat.cores > BUSY_SHARE:
                    process.pace.note_computing()
        self._add_changes(pulse.changes, pulse.at)

    def _add_gpu_use(self, use: GpuUse) -> None:
        self._gpu_gap, self._cards = use.gap, use.cards
        for pid, busy in use.busy.items():
            process = self.processes[pid]
            # NVML cannot call another maker's device idle.
            known = (busy or None) if "foreign" in process.seen.devices else busy
            process.usage.note_gpu(known, use.used_bytes[pid], use.throttles.get(pid))

    def _add_look(self, look: Look) -> None:
        self.timeline.now, self._taken = look.at, look.taken
        # What the first look finds may have happened at any time before.
        moment = None if self._first_look_at is None else look.at
        self._add_changes(look.changes, moment)
        printed = look.output.printed - self._output.printed if look.output.visible else None
        self._output, self._has_new_failure = look.output, False
        if not look.processes:
            return
        self._end = None
        interval = None if moment is None else Interval(look.seconds, printed, look.connections != self._connections)
        self.processes = {each.process.pid: self.processes[each.process.pid] for each in look.processes}
        self.history.forget_all_but(self.processes)
        self.last_stacks.forget_all_but(self.processes)
        self._causes.forget_all_but(self.processes)
        self._causes.note_output(look.output.tail, moment)
        for each in look.processes:
            self.processes[each.process.pid].note_look(each, interval)
            self.history.note_program(each.process.pid, bool(each.process.python) or each.process.blind)
            self.last_stacks.note_look(each.process)
            rank, started_at = each.process.rank, self.processes[each.process.pid].started_at
            if rank in self._lost_ranks and (started_at or 0) >= self._lost_ranks[rank]:
                del self._lost_ranks[rank]  # Its launcher has started it again.
            self.history.note_uncaught(each.process, look.output.tail, moment)
        if any(thread.wait.kind == "stopped" for thread in look.processes[0].process.threads[:1]):
            self._stopped_at = look.at
        if self._first_look_at is None:
            self._first_look_at = look.at
        self._since_last_look, self._last_look_at = self.timeline.age(self._last_look_at), look.at
        self._accepted_at = moment if look.accepted != self._accepted else self._accepted_at
        self._connections, self._accepted, self._gaps = look.connections, look.accepted, look.gaps

    def _add_end(self, end: JobEnd) -> None:
        self.timeline.now, self._taken, self._output, self._end = end.at, end.taken, end.output, end
        self._add_changes(end.changes, end.at)
        self.oom_kills.note_gone(Departure(self.root))

    def _add_changes(self, changes: Changes, moment: float | None) -> None:
        if changes.kills:
            self.oom_kills.note_counts(changes.kills)
        if gone := [self.processes[pid] for pid in changes.gone if pid in self.processes]:
            self._note_gone(gone)
        for new in changes.new:
            self.processes[new.pid] = TrackedProcess(new, self._host, self.timeline, moment, self._stall)
            # Until a look has shown it, only its name tells.
            parent = self.processes.get(new.ppid)
            is_copy = parent is not None and parent.seen.name == new.name
            self.history.note_program(new.pid, is_copy or names_python(new.name))
        for listing in changes.listings:
            self.history.note_listing(listing)
        self._has_new_failure |= changes.failure_logged
        for record in changes.records:
            is_failure = self.history.note_record(record, moment)
            self._has_new_failure |= is_failure
            if is_failure and record.kind == "death" and record.status == KILLED and moment is not None:
                self.oom_kills.note_gone(Departure(record.pid))

    def _note_gone(self, gone: list[TrackedProcess]) -> None:
        most = max(process.usage.last_resident for process in self.processes.values())
        for process in gone:
            stack, largest = self.last_stacks.of(process.pid), process.usage.last_resident == most
            self.oom_kills.note_gone(Departure(process.pid, process.seen.name, process.usage, stack, largest))
            parent, rank = self.processes.get(process.seen.ppid), process.seen.rank
            if parent:
                parent.pace.note_work(process.last_computed())
                parent.note_departure(process)
            if rank is not None and process.seen.python and not (parent and parent.seen.rank == rank):
                self._lost_ranks[rank] = self.timeline.now
            if not self._end:  # The report on a job that has ended shows its processes as they last were.
                del self.processes[process.pid]

    def _since_progress_mark(self) -> float | None:
        if self._output.marked_at is None:
            return None
        age = self.timeline.age(max(self._output.marked_at, self._stopped_at)) or 0.0
        # Progress that was seen protects the job for `--stall`, but a file that does not answer shows no lack of it.
        return None if self._output.mark_hidden and age >= self._stall else age

    def _as_ended(self, snapshot: Snapshot, status: int | None) -> Snapshot:
        root, *others = snapshot.processes or [Process(self.root)]
        if status is None and any(kill.pid == self.root and kill.for_memory == "yes" for kill in snapshot.kills):
            status = KILLED
        root = replace(root, command=root.command or self._command)
        return replace(snapshot, processes=(root, *others), status=status, ended=True, leftovers=self._leftovers)
