"""The memory cgroups that a process is in, v1 or v2: their limits, and the kernel's counts of OOM kills."""

import os
import re
from functools import cache
from typing import NamedTuple

from hangdoc.linux import procfs


class Group(NamedTuple):
    folder: str
    name: str
    version: int
    """The cgroup version, 1 or 2; or 0 for the whole machine."""

    def kills(self) -> int | None:
        """Return the group's count of OOM kills.

        It is None before Linux 4.13, once the group is removed, and where it does not have the memory controller.
        """
        return _number(f"{self.folder}/{('vmstat', 'memory.oom_control', 'memory.events')[self.version]}", "oom_kill")

    def limit(self) -> int | None:
        if not self.version:
            return _number("/proc/meminfo", "MemTotal:", 1024)
        text = procfs.text(f"{self.folder}/{'memory.max' if self.version == 2 else 'memory.limit_in_bytes'}").strip()
        # In a container, v1 hides the groups above but tells their limit.
        above = _number(f"{self.folder}/memory.stat", "hierarchical_memory_limit") if self.name == "/" else None
        return above or (int(text) if text.isdigit() else None)

    def room(self) -> int | None:
        """Return the bytes that can still be allocated, counting the page cache as free."""
        if not self.version:
            return _number("/proc/meminfo", "MemAvailable:", 1024)
        names = ("anon", "shmem") if self.version == 2 else ("total_rss", "total_shmem")
        limit = self.limit()
        return limit and max(0, limit - sum(_number(f"{self.folder}/memory.stat", name) or 0 for name in names))


MACHINE = Group("/proc", "", 0)


def _number(path: str, name: str, unit: int = 1) -> int | None:
    words = f"\n{procfs.text(path)}".partition(f"\n{name} ")[2].split(None, 1)
    return int(words[0]) * unit if words and words[0].isdigit() else None


@cache
def _mounts() -> list[tuple[int, str, str]]:
    """Return, for each mount that may hold memory cgroups, its version, the cgroup at its top, and its folder."""
    mounts = []
    for line in procfs.text("/proc/self/mountinfo").splitlines():
        left, _, right = line.partition(" - ")
        kind, _, options = [*right.split(" "), "", ""][:3]
        if kind == "cgroup2" or (kind == "cgroup" and "memory" in options.split(",")):
            top, folder = (re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), w) for w in left.split(" ")[3:5])
            mounts.append((2 if kind == "cgroup2" else 1, top.rstrip("/"), folder))
    return sorted(mounts)


def groups_of(pid: int) -> tuple[Group, ...]:
    """Return the memory cgroups that a process is in, innermost first, and the machine last."""
    entries = [line.split(":", 2) for line in procfs.text(f"/proc/{pid}/cgroup").splitlines() if line.count(":") > 1]
    first = [(1, path) for _, controllers, path in entries if "memory" in controllers.split(",")]
    for version, path in first or [(2, path) for _, controllers, path in entries if not controllers]:
        for mounted, top, folder in _mounts():
            if mounted == version and f"{path}/".startswith(f"{top}/") and "/.." not in path[len(top) :]:
                steps = [step for step in path[len(top) :].split("/") if step]
                names = ("/" + "/".join(steps[:depth]) for depth in range(len(steps), -1, -1))
                return (*(Group(folder + name.rstrip("/"), name, version) for name in names), MACHINE)
    return (MACHINE,)


def tightest(groups: tuple[Group, ...]) -> tuple[int, Group] | None:
    limits = ((limit, group) for group in groups if (limit := group.limit()))
    return min(limits, key=lambda found: found[0], default=None)


@cache
def counts_at_launch() -> dict[Group, int | None]:
    """Return the OOM kill counts of hangdoc's own groups, as they were at the first call.

    They are kept because a job can be killed before its watcher has started.
    """
    return {group: group.kills() for group in groups_of(os.getpid())}
