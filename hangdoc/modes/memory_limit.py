"""Bound a process's memory, so that an oversized request fails in it and the kernel has nothing to kill."""

import os
import resource

from hangdoc.linux import cgroup, procfs
from hangdoc.units import parse_size

VARIABLE = "HANGDOC_DATA_LIMIT"
AUTO = "auto"
SHARE = 0.9
"""The rest is for what the limit does not count: code, page tables, shared memory and hangdoc."""
SMALLEST, LARGEST = 16 << 20, 1 << 62


def parse(text: str) -> int | str:
    """A number of bytes or AUTO; or ValueError."""
    if text == AUTO:
        return AUTO
    try:
        size = parse_size(text)
    except ValueError as error:
        raise ValueError(f"{error}, nor `{AUTO}`") from None
    if size < SMALLEST:
        raise ValueError(f"no Python starts in {text}; give at least 16M, with its unit")
    return min(size, LARGEST)


def room() -> int:
    """The least that this process's cgroups and the machine can still give, less a margin."""
    rooms = (room for group in cgroup.groups_of(os.getpid()) if (room := group.room()) is not None)
    return max(SMALLEST, int(min(rooms, default=LARGEST) * SHARE))


def in_use() -> int:
    """By this process, as the limit counts it."""
    return parse_size(procfs.fields("/proc/self/status").get("VmData", "0"))


def apply(size: int) -> None:
    """Only the soft limit, which the hook lifts while it makes its listing."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))
