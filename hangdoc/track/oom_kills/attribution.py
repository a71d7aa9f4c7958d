"""Tell the kernel's OOM kills from other deaths, and keep what the victim was doing shortly before."""

import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.capture.clock import Clock
from hangdoc.linux import cgroup, kernel_log
from hangdoc.linux.cgroup import MACHINE, Group
from hangdoc.model.snapshot import Event, Kill, Sample
from hangdoc.track.oom_kills.last_stacks import LastStack
from hangdoc.track.pulse import Pulse

WINDOW = 15.0
"""Seconds between the kernel's count and the noticed death. A large process takes that long to give its memory back."""
RECOUNT_EVERY = 4.0
MOST_KEPT = 64
KILLED = -signal.SIGKILL


class Rise(NamedTuple):
    """One more kill in a group's count."""

    moment: float
    group: Group


@dataclass(eq=False)
class Departure:
    pid: int
    name: str = ""
    pulse: Pulse | None = None
    stack: LastStack | None = None
    largest: bool = False
    """No process of the job held more, so it is the one that the OOM killer would choose."""
    moment: float = 0.0
    groups: tuple[Group, ...] = ()

    @property
    def resident(self) -> int:
        return self.pulse.last_resident if self.pulse else 0


@lru_cache(maxsize=1)
def _machine_kills(period: int) -> int | None:
    """One reading a period serves every job of a daemon."""
    return MACHINE.kills()


class Kills:
    """While the machine's own count stands still, no cgroup's is read."""

    def __init__(self, root: int, clock: Clock, launched: bool) -> None:
        self._root, self._clock = root, clock
        self._counts = dict(cgroup.counts_at_launch()) if launched else {}
        self._groups = {root: tuple(self._counts) or (MACHINE,)}
        self._limits: dict[tuple[Group, ...], tuple[int, Group] | None] = {}
        self._rises: deque[Rise] = deque(maxlen=MOST_KEPT * 4)
        self._departures: list[Departure] = []
        self._victims: dict[int, kernel_log.Victim] = {}
        self._log_read_at: float | None = None
        self.latest = 0.0
        """When a process last ended close to a counted kill."""
        self._machine: int | None = None
        self.locate([root])

    @property
    def limit(self) -> int | None:
        found = self._limits.get(self._groups[self._root])
        return found[0] if found else None

    def locate(self, pids: Iterable[int]) -> None:
        """Which groups these processes are in now, and their limits: a scheduler may change either."""
        groups = {pid: found for pid in pids if len(found := cgroup.groups_of(pid)) > 1}
        self._groups = {self._root: self._groups[self._root], **groups}
        wanted = {*self._groups.values(), *(departure.groups for departure in self._departures)}
        self._limits = {chain: self._limit_of(chain) for chain in wanted}
        every = {group for chain in wanted for group in chain}
        self._counts = {group: self._counts[group] if group in self._counts else group.kills() for group in every}

    def _limit_of(self, chain: tuple[Group, ...]) -> tuple[int, Group] | None:
        """A group that has been removed keeps the limit that it had."""
        known = self._limits.get(chain)
        return known if known and known[1].limit() is None else cgroup.tightest(chain)

    def poll(self) -> None:
        """So that a neighbour's kill is long past when one of this job's processes dies."""
        count = _machine_kills(int(time.monotonic() / RECOUNT_EVERY))
        if count != self._machine:
            self._machine = count
            self.recount()

    def recount(self) -> None:
        if (count := MACHINE.kills()) is not None and count == self._counts.get(MACHINE):
            return
        for group, before in self._counts.items():
            self._counts[group] = now = count if group == MACHINE else group.kills()
            if before is not None and now is not None:
                self._rises.extend([Rise(self._clock.now, group)] * min(now - before, MOST_KEPT))

    def note_gone(self, gone: Departure) -> None:
        """After a recount: the kernel counts a kill before it sends the signal."""
        gone.moment, gone.groups = self._clock.now, self._groups_of(gone.pid)
        if not self._rises_near(gone.moment, self._counter(gone.groups)):
            return
        if gone.pid not in self._victims and self._log_read_at != gone.moment:
            self._victims, self._log_read_at = kernel_log.victims() or self._victims, gone.moment
        known = next((known for known in self._departures if known.pid == gone.pid), None)
        if known and gone.pulse and not known.pulse:
            self._departures.remove(known)
        elif known:
            return
        if len(self._departures) == MOST_KEPT:
            self._departures.remove(min(self._departures, key=lambda d: (d.pid in self._victims, d.resident)))
        self._departures.append(gone)
        self.latest = gone.moment

    def found(self, deaths: Sequence[Event], status: int | None, rumoured: bool) -> tuple[Kill, ...]:
        """`rumoured` is whether the job's output or its shell says that something was killed."""
        statuses = {death.pid: death.status for death in deaths} | ({} if status is None else {self._root: status})
        ages = {death.pid: death.age for death in deaths}
        unclaimed = list(self._rises)
        kills = list(self._for_memory(statuses, unclaimed))
        # A process that lived for less than a second is known only by its shell's word.
        rises = [rise for rise in unclaimed if rise.group == self._counter(self._groups[self._root])]
        if rumoured and not kills and rises and KILLED not in statuses.values():
            unseen = Departure(0, moment=rises[-1].moment, groups=self._groups[self._root])
            kill = self._kill(unseen, rises[-1].group != MACHINE, [_counted(rises[-1].group), "a kill was reported"])
            kills.append(replace(kill, pid=None))
        for pid in statuses.keys() - {kill.pid for kill in kills}:
            if statuses[pid] == KILLED:
                kills.append(self._other_kill(pid, ages.get(pid, 0.0)))
        return tuple(sorted(kills, key=lambda kill: -(kill.age or 0)))

    def _for_memory(self, statuses: Mapping[int, int | None], unclaimed: list[Rise]) -> Iterator[Kill]:
        """Each counted kill goes to one process: a named one, else one that died of SIGKILL, else the largest."""
        suspects = [each for each in self._departures if statuses.get(each.pid, KILLED) == KILLED]
        for gone in sorted(suspects, key=lambda d: (d.pid not in self._victims, d.pid not in statuses, -d.resident)):
            counter, victim = self._counter(gone.groups), self._victims.get(gone.pid)
            rise = next((rise for rise in self._rises_near(gone.moment, counter) if rise in unclaimed), None)
            limit = self._limits.get(gone.groups)
            large = limit is not None and gone.resident >= limit[0] / 2
            # Where the kernel's log can be read it names every victim. A small process may just have finished.
            plausible = gone.pid in statuses or large or (gone.largest and counter != MACHINE)
            if not counter or not (victim or (rise and plausible and not self._victims)):
                continue
            if rise:
                unclaimed.remove(rise)
            evidence = ["the kernel's log names it"] * bool(victim) + [_counted(counter)]
            evidence.append("it died of SIGKILL" if gone.pid in statuses else "it ended at that moment")
            signs = (gone.pid in statuses) + large + (counter != MACHINE)
            yield self._kill(gone, bool(victim) or signs >= 2, evidence)

    def _kill(self, gone: Departure, certain: bool, evidence: list[str]) -> Kill:
        age, victim, limit = self._clock.now - gone.moment, self._victims.get(gone.pid), self._limits.get(gone.groups)
        samples = [sample for sample in (gone.pulse.samples() if gone.pulse else ()) if sample.resident_bytes]
        if victim:
            samples.append(Sample(round(age, 1), 0.0, victim.resident_bytes))
        return Kill(
            pid=gone.pid,
            for_memory="yes" if certain else "probably",
            name=victim.name if victim else gone.name,
            age=round(age, 3),
            evidence=tuple(evidence),
            limit_bytes=limit[0] if limit else None,
            limit_of=limit[1].name if limit else "",
            samples=tuple(samples),
            frames=gone.stack.frames if gone.stack else (),
            seconds_before=round(max(0.0, gone.moment - gone.stack.moment), 1) if gone.stack else None,
        )

    def _other_kill(self, pid: int, age: float | None) -> Kill:
        counter = self._counter(self._groups_of(pid))
        if counter is None or age is None:
            why = "this kernel's counts of kills cannot be read" if age is not None else "it died before hangdoc looked"
            return Kill(pid, "unknown", age=age, evidence=(why,))
        rose = self._rises_near(self._clock.now - age, counter)
        evidence = "the kernel's victim was another process" if rose else _counted(counter, "did not rise")
        return Kill(pid, "no", age=age, evidence=(evidence,))

    def _groups_of(self, pid: int) -> tuple[Group, ...]:
        return self._groups.get(pid, self._groups[self._root])

    def _counter(self, groups: tuple[Group, ...]) -> Group | None:
        """The nearest that can be read. Under v1, a group does not count the kills of the groups below it."""
        usable = (group for index, group in enumerate(groups) if not index or group.version != 1)
        return next((group for group in usable if self._counts.get(group) is not None), None)

    def _rises_near(self, moment: float, counter: Group | None) -> list[Rise]:
        return [rise for rise in self._rises if rise.group == counter and -1 <= moment - rise.moment <= WINDOW]


def _counted(group: Group, what: str = "rose") -> str:
    whose = "the whole machine" if group == MACHINE else f"cgroup {group.name} (v{group.version})"
    return f"the oom_kill count of {whose} {what}"
