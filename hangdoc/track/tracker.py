"""Follow one job's processes over time, and make snapshots of it."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone
from typing import Protocol

from msgspec.structs import replace

from hangdoc.capture.clock import Clock
from hangdoc.capture.gpu.nvml import Gpus, GpuSample
from hangdoc.capture.output.progress import ProgressMark
from hangdoc.capture.output.reader import Output
from hangdoc.capture.process import Look, look_at
from hangdoc.capture.process_tree import ProcessTree
from hangdoc.capture.sharing import Sharing
from hangdoc.diagnose.oom import shortage
from hangdoc.linux import procfs
from hangdoc.linux.sockets import connections_opened
from hangdoc.model.snapshot import Process, Snapshot
from hangdoc.track.activity import Interval
from hangdoc.track.events import History
from hangdoc.track.oom_kills.attribution import KILLED
from hangdoc.track.oom_kills.losses import Losses
from hangdoc.track.tracked_process import Member
from hangdoc.watch.settings import Settings

CAPTURE_SECONDS = 45.0
MOST_PROCESSES = 1000


class GpuSource(Protocol):
    @property
    def gap(self) -> str: ...

    def sample(self) -> GpuSample | None: ...


class Tracker:
    def __init__(
        self,
        family: ProcessTree,
        settings: Settings,
        hook_pipe: int | None = None,
        command: tuple[str, ...] = (),
        gpus: GpuSource | None = None,
    ) -> None:
        """`gpus` is for trackers that share one, and stays the caller's to close."""
        self._command = command
        self.family, self.settings, self._hook_pipe = family, settings, hook_pipe
        self.clock = Clock()
        self.output = Output(self.clock, ProgressMark(settings.progress, settings.progress_file, self.clock))
        self.history = History(self.clock)
        self.members: dict[int, Member] = {}
        self._own_gpus = Gpus()
        self.gpus: GpuSource = self._own_gpus if gpus is None else gpus
        self.losses = Losses(family.root.pid, self.clock, launched=hook_pipe is not None)
        self._first_look: float | None = None
        self._last_look: float | None = None
        self._since_last_look: float | None = None
        self._looked_at = time.monotonic()
        self._printed = self._connections = 0
        self._gaps: list[str] = []
        for path in settings.logs:
            self.output.follow(path)

    def pulse(self) -> bool:
        """True if the job has reported something that calls for a look."""
        self.clock.advance()
        gone = []
        for pid, member in list(self.members.items()):
            there = member.pulse.beat() and (member.pulse.resident or procfs.alive(member.identity))
            if not there and pid != self.family.root.pid:
                gone.append(self.members.pop(pid))
            elif member.pulse.pace and member.pulse.pace[0]:
                started = procfs.text(f"/proc/{pid}/task/{pid}/children").split()
                self._admit(self.family.below([int(child) for child in started if int(child) not in self.members], pid))
        self.losses.note_gone(gone, self.members.values())
        self.losses.note_pulse(self.members.values())
        return self._listen()

    def sample_gpus(self) -> None:
        users = [m for m in self.members.values() if m.look and "accelerator" in m.look.process.devices]
        if users:
            sample = self.gpus.sample()
            for member in users:
                pid = member.identity.pid
                member.pulse.note_gpu(sample and sample.is_busy(pid), sample and sample.memory_of(pid))

    def look(self) -> Snapshot:
        """Waits, holders and Python stacks. Nothing is stopped."""
        self.clock.advance()
        stats = self.family.processes()
        living = [stat for stat in stats if not stat.ended]
        too_many = len(living) > MOST_PROCESSES
        self._gaps = [f"Only {MOST_PROCESSES} of its {len(living)} processes were read."] * too_many
        living = living[:MOST_PROCESSES]
        self._admit(living)
        moment = None if self._first_look is None else self.clock.now
        self.output.discover(stat.pid for stat in living)
        self._listen()
        self.history.note_zombies([stat for stat in stats[1:] if stat.ended], moment)
        if not living or living[0].identity != self.family.root:
            return self.snapshot()
        before, self.members = self.members, {stat.pid: self.members[stat.pid] for stat in living}
        self.losses.note_gone([m for pid, m in before.items() if pid not in self.members], self.members.values())
        self.losses.note_deaths(self.history.events())
        self.losses.locate(self.members)
        sharing = Sharing(self.members, living[0].ppid or None)
        looks = {stat.pid: look_at(stat, sharing, self.members[stat.pid].look) for stat in living}
        self._listen()
        self._absorb(looks)
        self.history.forget_all_but(self.members)
        self.losses.note_look(self.members)
        for look in looks.values():
            if look.process.uncaught:
                self.history.note_uncaught(look.process, self.output.tail(), moment)
        self.sample_gpus()
        return self.snapshot()

    def capture(self, pids: Iterable[int]) -> None:
        """Add native stacks, which holds each of these processes up for some milliseconds."""
        deadline = time.monotonic() + max(CAPTURE_SECONDS, 2 * self.settings.stall)
        for pid in dict.fromkeys(pids):
            if member := self.members.get(pid):
                member.capture(in_time=time.monotonic() < deadline)

    def snapshot(self, curves: bool = False, status: int | None = None) -> Snapshot:
        """Of the last look, so not after a later pulse. `curves` adds what only a report needs."""
        history, logged = self.history.events(), self.output.events()
        kills = self.losses.kills(history, logged, status)
        return Snapshot(
            processes=tuple(member.process(curves) for member in self.members.values() if member.look or curves),
            oom=shortage.join(logged, self.history.failures(), self.history.listings(), kills),
            kills=kills,
            history=history,
            taken=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            live=True,
            stall=self.settings.stall,
            observed=self.clock.age(self._first_look) or 0.0,
            since_last_look=self._since_last_look,
            since_progress_mark=self.output.mark.age if self.output.visible or self.settings.progress_file else None,
            logs=self.output.names,
            log_tail=self.output.tail() if curves else (),
            gaps=(*self._gaps, *self.output.gaps, *filter(None, [self.gpus.gap])),
        )

    def last_snapshot(self, status: int | None = None) -> Snapshot:
        """Of a job that has ended. Only its parent knows the status."""
        self.clock.advance()
        self._listen()
        members = self.members.values()
        self.losses.note_gone([member for member in members if not procfs.alive(member.identity)], members)
        self.losses.note_end()
        snapshot = self.snapshot(curves=True, status=status)
        root, *others = snapshot.processes or [Process(self.family.root.pid)]
        root = replace(root, command=root.command or self._command)
        return replace(snapshot, processes=(root, *others), status=_evident_status(snapshot, status), ended=True)

    def close(self) -> None:
        self.output.close()
        self._own_gpus.close()

    def _admit(self, stats: Iterable[procfs.Stat]) -> None:
        for stat in stats:
            known = self.members.get(stat.pid)
            if not stat.ended and not (known and known.identity == stat.identity):
                self.members[stat.pid] = Member(stat, self.clock)

    def _listen(self) -> bool:
        urgent = self.output.poll()
        with suppress(BlockingIOError):
            if self._hook_pipe is not None and self.history.feed(os.read(self._hook_pipe, 1 << 20)):
                self.losses.note_deaths(self.history.events())
                return True
        return urgent

    def _absorb(self, looks: dict[int, Look]) -> None:
        now, real, connections = self.clock.now, time.monotonic(), connections_opened(self.family.root.pid)
        printed = self.output.printed - self._printed if self.output.visible else None
        interval = Interval(real - self._looked_at, printed, connections != self._connections, traced=False)
        for pid, look in looks.items():
            self.members[pid].absorb(look, None if self._first_look is None else interval)
        if any(thread.wait.kind == "stopped" for thread in looks[self.family.root.pid].process.threads[:1]):
            self.output.mark.reset()
        self._since_last_look = self.clock.age(self._last_look)
        self._first_look = now if self._first_look is None else self._first_look
        self._last_look, self._looked_at, self._printed, self._connections = now, real, self.output.printed, connections


def _evident_status(snapshot: Snapshot, status: int | None) -> int | None:
    root = snapshot.processes[0].pid if snapshot.processes else None
    killed = any(kill.pid == root and kill.for_memory == "yes" for kill in snapshot.kills)
    return KILLED if status is None and killed else status
