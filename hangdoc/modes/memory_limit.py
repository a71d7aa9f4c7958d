"""Bound a process's memory, so that an oversized request fails in it and the kernel has nothing to kill."""

import os
import resource

from hangdoc.formats.units import parse_size
from hangdoc.linux import cgroup, procfs

VARIABLE = "HANGDOC_DATA_LIMIT"
AUTO = "auto"
SHARE = 0.9
"""The share of the free memory that `auto` allows.

The rest is for what the limit does not count: code, page tables, shared memory and hangdoc.
"""
SMALLEST, LARGEST = 16 << 20, 1 << 62


def parse(text: str) -> int | str:
    """Return the bytes that `text` gives, or AUTO. Raises ValueError if it is neither, or too small."""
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
    """Return the bytes that this process's cgroups and the machine can all still give, less a margin."""
    rooms = (room for group in cgroup.groups_of(os.getpid()) if (room := group.room()) is not None)
    return max(SMALLEST, int(min(rooms, default=LARGEST) * SHARE))


def in_use() -> int:
    """Return the bytes that this process uses, as the limit counts them."""
    return parse_size(procfs.fields("/proc/self/status").get("VmData", "0"))


def apply(size: int) -> None:
    """Set this process's RLIMIT_DATA. Only the soft limit is set, so that the hook can lift it to make its listing."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))
