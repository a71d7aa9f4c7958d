"""Read one live job again and again. Each method returns data, and none draws a conclusion from it."""

import os
import signal
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone

from hangdoc.capture.clock import Clock
from hangdoc.capture.gpu.holders import other_holders
from hangdoc.capture.gpu.job_cards import JobCards
from hangdoc.capture.gpu.nvml import Gpus, GpuSource
from hangdoc.capture.hook_pipe import HookPipe
from hangdoc.capture.kill_counts import KillCounter
from hangdoc.capture.native.interleave import interleave
from hangdoc.capture.output.progress import ProgressMark
from hangdoc.capture.output.reader import OutputReader
from hangdoc.capture.process import Reading, look_at, own_variables, safe_to_stop
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.capture.pulse import PulseReader
from hangdoc.capture.sharing import Sharing
from hangdoc.capture.steps.job import JobSteps
from hangdoc.capture.steps.sampler import Sampler
from hangdoc.capture.test_runs import Runs
from hangdoc.linux import procfs
from hangdoc.linux.sockets import connections_opened
from hangdoc.linux.tasks import scheduler_clock
from hangdoc.model.leftovers import GpuHolder
from hangdoc.model.look import (
    CallProbe,
    CauseLook,
    Changes,
    CollectiveLook,
    DriverLog,
    GpuUse,
    GrowingStack,
    HookRecord,
    JobEnd,
    Look,
    NativeLook,
    NewProcess,
    Pulse,
    ReachLook,
    SpinProbe,
    StackSamples,
    StepLook,
    TaskLook,
    Unwound,
    Woken,
)
from hangdoc.model.memory import Listing
from hangdoc.model.programs import names_python

MOST_ENVIRONMENTS = 16
MOST_PROCESSES = 1000


@dataclass(slots=True)
class ObservedProcess:
    identity: procfs.Identity
    pulse: PulseReader
    reading: Reading | None = None
    """The latest, which spares the next one whatever has not changed."""


class Observer:
    """The modules for probes and native stacks are imported on first use, so a healthy job's watcher stays small."""

    def __init__(
        self,
        tree: ProcessTree,
        progress: str | None = None,
        progress_file: str | None = None,
        hook_pipe: int | None = None,
        gpus: GpuSource | None = None,
    ) -> None:
        """`gpus` is for observers that share one reader, and stays the caller's to close."""
        self.tree = tree
        self.clock = Clock()
        self.output = OutputReader(self.clock, ProgressMark(progress, progress_file, self.clock))
        self.processes: dict[int, ObservedProcess] = {}
        self._own_gpus = Gpus()
        self.gpus: GpuSource = self._own_gpus if gpus is None else gpus
        self._cards = JobCards()
        self.test_runs = Runs()
        self._hook = None if hook_pipe is None else HookPipe(hook_pipe, self.test_runs)
        self._kills = KillCounter(tree.root.pid, launched=hook_pipe is not None)
        self._steps, self._sampler = JobSteps(), Sampler()
        self._zombies: set[procfs.Identity] = set()
        self._looked_at: float | None = None
        # These wait here until an observation takes them, so that an error halfway through one loses nothing.
        self._new: list[NewProcess] = []
        self._gone: list[int] = []
        self._told: list[HookRecord | Listing] = []

    def pulse(self) -> Pulse:
        now, beats = self.clock.advance(), []
        for pid, process in list(self.processes.items()):
            beat = process.pulse.beat()
            if beat:
                beats.append(beat)
            if pid != self.tree.root.pid and not (beat and (beat.resident_bytes or procfs.alive(process.identity))):
                self._forget(pid)
            elif process.pulse.main_ran:
                children = map(int, procfs.text(f"/proc/{pid}/task/{pid}/children").split())
                self._admit(self.tree.below([child for child in children if child not in self.processes], pid))
        return Pulse(now, tuple(beats), self._changes())

    def look(self) -> Look:
        now, stats = self.clock.advance(), self.tree.processes()
        living = [stat for stat in stats if not stat.ended]
        gaps: tuple[str, ...] = ()
        if len(living) > MOST_PROCESSES:
            gaps = (f"Only {MOST_PROCESSES} of its {len(living)} processes were read.",)
            del living[MOST_PROCESSES:]
        self._admit(living)
        self.output.discover(stat.pid for stat in living)
        self._listen()
        self._note_zombies([stat for stat in stats[1:] if stat.ended])
        if not living or living[0].identity != self.tree.root:
            changes = self._changes()
            return Look(now, _time_of_day(), output=self.output.summary(), changes=changes)
        pids = [stat.pid for stat in living]
        for pid in self.processes.keys() - pids:
            self._forget(pid)
        sharing = Sharing(pids, living[0].ppid or None)
        readings = [look_at(stat, sharing, self.processes[stat.pid].reading) for stat in living]
        for pid, reading in zip(pids, readings, strict=True):
            self.processes[pid].reading = reading
        is_dated = self._looked_at is None or any(reading.process.clients for reading in readings)
        scheduler_now = scheduler_clock() if is_dated else None
        before, self._looked_at = self._looked_at, time.monotonic()
        changes, (opened, accepted) = self._changes(living=pids), connections_opened(self.tree.root.pid)
        return Look(
            at=now,
            taken=_time_of_day(),
            seconds=0.0 if before is None else self._looked_at - before,
            processes=tuple(reading.as_data(scheduler_now) for reading in readings),
            connections=opened,
            accepted=accepted,
            output=self.output.summary(),
            changes=changes,
            gaps=gaps,
        )

    def end(self, status: int | None) -> JobEnd:
        """Read what is left of a job whose root has ended."""
        now = self.clock.advance()
        self._gone += [pid for pid, process in self.processes.items() if not procfs.alive(process.identity)]
        changes = self._changes(also_lost=[self.tree.root.pid])
        return JobEnd(now, _time_of_day(), status, self.output.summary(), changes)

    def woken(self, pid: int) -> Woken | None:
        return Woken(pid) if self.processes[pid].pulse.is_being_woken() else None

    def naps(self, pid: int) -> bool:
        return self.processes[pid].pulse.is_between_naps()

    def gpu_use(self, pids: Collection[int]) -> GpuUse:
        sample = self.gpus.sample()
        if sample:
            self._cards.note(sample.by_card, pids)
        return GpuUse(
            busy={pid: sample.is_busy(pid) if sample else None for pid in pids},
            used_bytes={pid: sample.memory_of(pid) if sample else None for pid in pids},
            gap=self.gpus.gap,
            cards=sample.cards if sample else (),
            throttles={pid: found for pid in pids if sample and (found := sample.throttle_of(pid))},
        )

    def gpu_holders(self, own: Collection[int]) -> tuple[GpuHolder, ...]:
        """Return the processes, other than these, that hold memory on the job's GPUs."""
        sample = self.gpus.sample()
        return other_holders(sample, own, self._cards.used) if sample else ()

    def driver_log(self) -> DriverLog:
        from hangdoc.capture.gpu.driver_log import driver_log

        return driver_log(self.tree.root, self._cards)

    def collectives(self, pid: int) -> CollectiveLook | None:
        from hangdoc.capture.flight_recorder import read_collectives

        return read_collectives(pid)

    def steps(self, pids: Iterable[int]) -> list[StepLook]:
        """Return the steps of those of these processes whose main threads have run since they were last read."""
        readings = {
            pid: (process.reading, max(process.pulse.main.cpu, task.counters.cpu))
            for pid in pids
            if (process := self.processes.get(pid)) and process.reading and process.pulse.main
            if (task := process.reading.tasks.get(pid))
        }
        return list(self._steps.read(readings, self.clock.now, self.output.bar))

    def sample_stacks(self, trees: Sequence[Sequence[int]], dense: bool) -> StackSamples:
        """Sample the first process of each tree, with the others as its workers."""
        readings = {pid: process.reading for pid, process in self.processes.items()}
        return StackSamples(self.clock.advance(), tuple(self._sampler.sample(trees, readings)), dense)

    def native_stacks(self, pid: int, meanwhile: Callable[[], object] | None = None) -> NativeLook | None:
        """Return the native stacks of a process, or None if it has ended."""
        from hangdoc.capture.native.stacks import native_stacks

        process = self.processes.get(pid)
        if not process or not process.reading or not procfs.alive(process.identity):
            return None
        native, python = native_stacks(pid, safe_to_stop(process.reading), meanwhile), process.reading.stacks
        stacks = {
            tid: Unwound(stack.sp, interleave(stack.frames, thread.frames, python.get(tid)))
            for thread in process.reading.process.threads
            if (tid := thread.tid) and (stack := native.stacks.get(tid))
        }
        return NativeLook(pid, stacks, native.frozen, native.gaps)

    def reach(self, threads: Mapping[int, Collection[int | None]], deaf: Collection[int]) -> list[ReachLook]:
        """Return the reach of these threads, given by PID, and that of the handlers of each process not in `deaf`."""
        from hangdoc.capture.probes.reach import read_reaches

        requests = []
        for pid, wanted in threads.items():
            if reading := self.processes[pid].reading:
                left_out: list[int | str] = [tid for tid in reading.stacks if tid not in wanted]
                requests.append((reading, [*left_out, *(reading.process.catches if pid in deaf else ())]))
        return read_reaches(requests)

    def tasks(self, pid: int) -> TaskLook | None:
        from hangdoc.capture.probes.tasks import read_tasks

        reading = self.processes[pid].reading
        return read_tasks(reading) if reading else None

    def causes(self, threads: Mapping[int, Collection[int]]) -> list[CauseLook]:
        """Return what explains the waits in these processes, with the waits that these of their threads could end."""
        from hangdoc.capture.probes.causes import read_causes

        readings = (each.reading for pid in threads if (each := self.processes.get(pid)))
        requests = [(reading, threads[reading.process.pid]) for reading in readings if reading and reading.stacks]
        return read_causes(requests) if requests else []

    def own_variables(self) -> list[tuple[str, str]]:
        """Return the variables of the first Python processes, with those that they have set since they started."""
        readings = [each.reading for each in self.processes.values() if each.reading and each.reading.runtime]
        return [pair for reading in readings[:MOST_ENVIRONMENTS] for pair in own_variables(reading).items()]

    def told_variables(self) -> list[tuple[str, str]]:
        """Return the variables that the hook has told of since the last call. They are kept out of every Look."""
        return self._hook.take_variables() if self._hook else []

    def has_thread(self, pid: int, tid: int) -> bool:
        return procfs.stat(pid, tid) is not None

    def probe_spin(self, pid: int, tid: int, native: bool) -> SpinProbe:
        from hangdoc.capture.probes.spin import spin_of

        spin = spin_of(pid, tid, native)
        return SpinProbe(pid, tid, spin != "no", spin == "in the driver")

    def probe_calls(self, threads: Sequence[tuple[int, int]], seconds: float) -> CallProbe:
        from hangdoc.capture.probes.calls import stay_offline

        return CallProbe(tuple(threads), stay_offline(threads, seconds))

    def growing_stack(self, pid: int) -> GrowingStack:
        from hangdoc.capture.probes.busiest_stack import busiest_stack

        return GrowingStack(pid, busiest_stack(pid))

    def close(self) -> None:
        self.output.close()
        self._own_gpus.close()
        self._steps.close()
        self._sampler.close()

    def _admit(self, stats: Iterable[procfs.Stat]) -> None:
        for stat in stats:
            known = self.processes.get(stat.pid)
            if not stat.ended and not (known and known.identity == stat.identity):
                self.processes[stat.pid] = process = ObservedProcess(stat.identity, PulseReader(stat.pid))
                self._new.append(NewProcess(stat.pid, stat.ppid, stat.name, process.pulse.main))

    def _forget(self, pid: int) -> None:
        del self.processes[pid]
        self.test_runs.headers.pop(pid, None)
        self._gone.append(pid)

    def _note_zombies(self, zombies: Sequence[procfs.Stat]) -> None:
        for zombie in zombies:
            if zombie.identity not in self._zombies:
                with suppress(ValueError):
                    status = os.waitstatus_to_exitcode(zombie.wait_status)
                    is_python = zombie.flags & procfs.FORKED_WITHOUT_EXEC or names_python(zombie.name)
                    death = HookRecord(
                        "death", zombie.pid, status=status, parent=zombie.ppid, other_program=not is_python
                    )
                    self._told.append(death)
        self._zombies = {zombie.identity for zombie in zombies}

    def _listen(self) -> None:
        if self._hook:
            self._told += self._hook.read()

    def _changes(self, living: Collection[int] | None = None, also_lost: Sequence[int] = ()) -> Changes:
        failure_logged = self.output.poll()
        self._listen()
        # What a look does not show is taken to be gone, so the records of a process born during it must wait.
        unseen = set() if living is None else {each.pid for each in self._told}.difference(living)
        newborn = set(filter(_is_running, unseen))
        told = [each for each in self._told if each.pid not in newborn]
        records = tuple(record for record in told if isinstance(record, HookRecord))
        killed = [record.pid for record in records if record.kind == "death" and record.status == -signal.SIGKILL]
        # The kernel counts a kill before it sends the signal, so the counts are read after the losses are known.
        kills = self._kills.read(self.clock.now, {*self._gone, *killed, *also_lost}, living)
        listings = tuple(listing for listing in told if isinstance(listing, Listing))
        changes = Changes(tuple(self._new), tuple(self._gone), records, listings, kills, failure_logged)
        self._new, self._gone, self._told = [], [], [each for each in self._told if each.pid in newborn]
        return changes


def _is_running(pid: int) -> bool:
    stat = procfs.stat(pid)
    return stat is not None and not stat.ended


def _time_of_day() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")
