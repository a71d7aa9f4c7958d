"""Read the kernel's counts of OOM kills for a job's cgroups, with their limits, and the victims that its log names."""

import math
import time
from collections.abc import Collection
from functools import lru_cache

from hangdoc.linux import cgroup, kernel_log
from hangdoc.linux.cgroup import MACHINE, Group
from hangdoc.model.look import Cgroup, KillCounts, Placement, Victim

RECOUNT_EVERY = 4.0
LOG_MATTERS_FOR = 20.0
"""Seconds after a counted kill during which a lost process is looked for in the kernel's log."""
MOST_RISES = 64

Groups = tuple[Group, ...]


@lru_cache(maxsize=1)
def _machine_kills(period: int) -> int | None:
    """Return the whole machine's count. One reading a period serves every job of a daemon."""
    return MACHINE.kills()


class KillCounter:
    """While the machine's own count stands still, no cgroup's count is read."""

    def __init__(self, root: int, launched: bool) -> None:
        """`launched` says that hangdoc started the job, and so knows the counts from before it ran."""
        self._root = root
        self._counts = dict(cgroup.counts_at_launch()) if launched else {}
        self._groups = {root: tuple(self._counts) or (MACHINE,)}
        self._limits: dict[Groups, tuple[int, Group] | None] = {}
        self._placements: dict[int, Placement] = {}
        self._machine: int | None = None
        self._rose_at = -math.inf
        self._locate([root], ())

    def read(self, now: float, lost: Collection[int], living: Collection[int] | None = None) -> KillCounts | None:
        """Return what has changed, or None if nothing has.

        `lost` are the processes that have just gone. If `living` is given, their groups and limits are read again,
        since a scheduler may change either.
        """
        # Counting regularly puts a neighbour's kill well in the past by the time that one of this job's processes dies.
        machine = _machine_kills(int(time.monotonic() / RECOUNT_EVERY))
        if not lost and living is None and machine == self._machine and self._placements:
            return None
        self._machine = machine
        rises = self._recount()
        if rises:
            self._rose_at = now
        if living is not None:
            self._locate(living, lost)
        placements = self._place()
        moved, self._placements = placements != self._placements, placements
        victims = kernel_log.victims() if lost and now - self._rose_at <= LOG_MATTERS_FOR else {}
        if not (rises or moved or victims):
            return None
        return KillCounts(
            rises=tuple(rises),
            placements=placements if moved else None,
            victims=tuple(Victim(pid, *victims[pid]) for pid in lost if pid in victims),
            log_has_victims=bool(victims),
        )

    def _recount(self) -> list[Cgroup]:
        if (count := MACHINE.kills()) is not None and count == self._counts.get(MACHINE):
            return []
        rises = []
        for group, before in self._counts.items():
            self._counts[group] = now = count if group == MACHINE else group.kills()
            if before is not None and now is not None:
                rises += [Cgroup(group.name, group.version)] * min(now - before, MOST_RISES)
        return rises

    def _locate(self, living: Collection[int], lost: Collection[int]) -> None:
        kept = {pid: groups for pid, groups in self._groups.items() if pid == self._root or pid in lost}
        self._groups = kept | {pid: found for pid in living if len(found := cgroup.groups_of(pid)) > 1}
        wanted = set(self._groups.values())
        self._limits = {groups: self._limit_of(groups) for groups in wanted}
        every = {group for groups in wanted for group in groups}
        self._counts = {group: self._counts[group] if group in self._counts else group.kills() for group in every}

    def _limit_of(self, groups: Groups) -> tuple[int, Group] | None:
        """Return the tightest limit. A group that has been removed keeps the limit that it had."""
        known = self._limits.get(groups)
        return known if known and known[1].limit() is None else cgroup.tightest(groups)

    def _place(self) -> dict[int, Placement]:
        of_root = self._groups[self._root]
        elsewhere = {pid: self._placement(groups) for pid, groups in self._groups.items() if groups != of_root}
        return {self._root: self._placement(of_root), **elsewhere}

    def _placement(self, groups: Groups) -> Placement:
        # Under v1, a group does not count the kills of the groups below it.
        usable = (group for index, group in enumerate(groups) if not index or group.version != 1)
        counter = next((Cgroup(g.name, g.version) for g in usable if self._counts.get(g) is not None), None)
        if limit := self._limits.get(groups):
            return Placement(counter, limit[0], limit[1].name)
        return Placement(counter)
