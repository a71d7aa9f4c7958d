"""Tell the kernel's OOM kills from other deaths, by matching the kills that it counted to the processes that went."""

import signal
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.model.look import Cgroup, KillCounts, Placement, Victim
from hangdoc.model.snapshot import Event, Kill, Sample
from hangdoc.track.oom_kills.last_stacks import LastStack
from hangdoc.track.timeline import Timeline
from hangdoc.track.usage import Usage

WINDOW = 15.0
"""Seconds between the kernel's count and the noticed death. A large process takes that long to give its memory back."""
MOST_KEPT = 64
KILLED = -signal.SIGKILL


class Rise(NamedTuple):
    """One more kill in a group's count."""

    moment: float
    group: Cgroup


@dataclass(eq=False)
class Departure:
    """A process that has gone. One that lived too briefly to be tracked has only its PID."""

    pid: int
    name: str = ""
    usage: Usage | None = None
    stack: LastStack | None = None
    largest: bool = False
    """No process of the job held more, so it is the one that the OOM killer would choose."""
    moment: float = 0.0
    placement: Placement = field(default_factory=Placement)

    @property
    def resident(self) -> int:
        return self.usage.last_resident if self.usage else 0


class OomKills:
    def __init__(self, root: int, timeline: Timeline) -> None:
        self._root, self._timeline = root, timeline
        self._placements = {root: Placement()}
        self._rises: deque[Rise] = deque(maxlen=MOST_KEPT * 4)
        self._departures: list[Departure] = []
        self._victims: dict[int, Victim] = {}
        self._log_has_victims = False
        self.latest = 0.0
        """When a process last ended close to a counted kill."""

    @property
    def limit(self) -> int | None:
        """The tightest limit on the memory of the job's root."""
        return self._placement_of(self._root).limit_bytes

    def note_counts(self, counts: KillCounts) -> None:
        self._rises.extend(Rise(self._timeline.now, group) for group in counts.rises)
        self._placements = counts.placements or self._placements
        kept = {gone.pid: self._victims[gone.pid] for gone in self._departures if gone.pid in self._victims}
        self._victims = kept | {victim.pid: victim for victim in counts.victims}
        self._log_has_victims |= counts.log_has_victims

    def note_gone(self, gone: Departure) -> None:
        """Remember a process that has just gone, if a kill was counted at about the same time."""
        gone.moment, gone.placement = self._timeline.now, self._placement_of(gone.pid)
        if not self._rises_near(gone.moment, gone.placement.counter):
            return
        known = next((known for known in self._departures if known.pid == gone.pid), None)
        if known and gone.usage and not known.usage:
            self._departures.remove(known)
        elif known:
            return
        if len(self._departures) == MOST_KEPT:
            self._departures.remove(min(self._departures, key=lambda d: (d.pid in self._victims, d.resident)))
        self._departures.append(gone)
        self.latest = gone.moment

    def found(self, deaths: Sequence[Event], status: int | None, rumoured: bool) -> tuple[Kill, ...]:
        """Return every SIGKILL, oldest first. `rumoured` is whether the job's output or status tells of a kill."""
        statuses = {death.pid: death.status for death in deaths} | ({} if status is None else {self._root: status})
        ages = {death.pid: death.age for death in deaths}
        unclaimed = list(self._rises)
        kills = list(self._for_memory(statuses, unclaimed))
        # A process that lived for less than a second is known only by its shell's word.
        placement = self._placement_of(self._root)
        rises = [rise for rise in unclaimed if rise.group == placement.counter]
        if rumoured and not kills and rises and KILLED not in statuses.values():
            moment, group = rises[-1]
            unseen = Departure(0, moment=moment, placement=placement)
            kill = self._kill(unseen, not _is_machine(group), [_counted(group), "a kill was reported"])
            kills.append(replace(kill, pid=None))
        for pid in statuses.keys() - {kill.pid for kill in kills}:
            if statuses[pid] == KILLED:
                kills.append(self._other_kill(pid, ages.get(pid, 0.0)))
        return tuple(sorted(kills, key=lambda kill: -(kill.age or 0)))

    def _for_memory(self, statuses: Mapping[int, int | None], unclaimed: list[Rise]) -> Iterator[Kill]:
        """Give each counted kill to one process: a named one, else one that died of SIGKILL, else the largest."""
        suspects = [each for each in self._departures if statuses.get(each.pid, KILLED) == KILLED]
        for gone in sorted(suspects, key=lambda d: (d.pid not in self._victims, d.pid not in statuses, -d.resident)):
            counter, limit = gone.placement.counter, gone.placement.limit_bytes
            if not counter:
                continue
            named, died_of_sigkill = gone.pid in self._victims, gone.pid in statuses
            rise = next((rise for rise in self._rises_near(gone.moment, counter) if rise in unclaimed), None)
            large = limit is not None and gone.resident >= limit / 2
            # Where the kernel's log can be read it names every victim. A small process may just have finished.
            plausible = died_of_sigkill or large or (gone.largest and not _is_machine(counter))
            if not (named or (rise and plausible and not self._log_has_victims)):
                continue
            if rise:
                unclaimed.remove(rise)
            evidence = ["the kernel's log names it"] if named else []
            evidence += [_counted(counter), "it died of SIGKILL" if died_of_sigkill else "it ended at that moment"]
            signs = sum((died_of_sigkill, large, not _is_machine(counter)))
            yield self._kill(gone, named or signs >= 2, evidence)

    def _kill(self, gone: Departure, certain: bool, evidence: list[str]) -> Kill:
        age, victim = self._timeline.now - gone.moment, self._victims.get(gone.pid)
        samples = [sample for sample in (gone.usage.samples() if gone.usage else ()) if sample.resident_bytes]
        if victim:
            samples.append(Sample(round(age, 1), 0.0, victim.resident_bytes))
        return Kill(
            pid=gone.pid,
            for_memory="yes" if certain else "probably",
            name=victim.name if victim else gone.name,
            age=round(age, 3),
            evidence=tuple(evidence),
            limit_bytes=gone.placement.limit_bytes,
            limit_of=gone.placement.limit_of,
            samples=tuple(samples),
            frames=gone.stack.frames if gone.stack else (),
            seconds_before=round(max(0.0, gone.moment - gone.stack.moment), 1) if gone.stack else None,
        )

    def _other_kill(self, pid: int, age: float | None) -> Kill:
        counter = self._placement_of(pid).counter
        if counter is None or age is None:
            why = "this kernel's counts of kills cannot be read" if age is not None else "it died before hangdoc looked"
            return Kill(pid, "unknown", age=age, evidence=(why,))
        rose = self._rises_near(self._timeline.now - age, counter)
        evidence = "the kernel's victim was another process" if rose else _counted(counter, "did not rise")
        return Kill(pid, "no", age=age, evidence=(evidence,))

    def _placement_of(self, pid: int) -> Placement:
        return self._placements.get(pid, self._placements[self._root])

    def _rises_near(self, moment: float, counter: Cgroup | None) -> list[Rise]:
        return [rise for rise in self._rises if rise.group == counter and -1 <= moment - rise.moment <= WINDOW]


def _is_machine(group: Cgroup) -> bool:
    return group.version == 0


def _counted(group: Cgroup, what: str = "rose") -> str:
    whose = "the whole machine" if _is_machine(group) else f"cgroup {group.name} (v{group.version})"
    return f"the oom_kill count of {whose} {what}"
