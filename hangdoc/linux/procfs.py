"""Readers for /proc, and the one place where its errors become "gone" or "denied"."""

import os
import time
from bisect import bisect_right
from typing import NamedTuple

FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC
KERNEL_THREAD = 0x20_0000  # PF_KTHREAD
MOST_ANCESTORS = 64
AT_ONCE = 4096
"""Bytes to ask for in one read, which is as much as the kernel usually gives.

A larger buffer, shrunk to fit, leaves holes in the heap, and the daemon grows.
"""


def read(path: str) -> bytes:
    """A whole file, without the buffering that would triple the cost of a poll."""
    fd = os.open(path, os.O_RDONLY)
    try:
        parts = []
        while part := os.read(fd, AT_ONCE):
            parts.append(part)
        return b"".join(parts)
    finally:
        os.close(fd)


def text(path: str) -> str:
    """A file's text, or "" where it is gone or denied."""
    try:
        return os.fsdecode(read(path))
    except OSError:
        return ""


def link(path: str) -> str:
    """A link's target, or "" where it is gone or denied."""
    try:
        return os.readlink(path)
    except OSError:
        return ""


def numbers(folder: str) -> list[int]:
    """The numbered entries of a folder such as `task` or `fd`."""
    try:
        return sorted(int(name) for name in os.listdir(folder) if name.isdigit())
    except OSError:
        return []


def fields(path: str) -> dict[str, str]:
    """A file of `name: value` lines, such as `status` or `io`."""
    pairs = (line.partition(":") for line in text(path).split("\n"))
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


class Identity(NamedTuple):
    """A process. The start time tells it from a later one with the same PID."""

    pid: int
    started: int


class Stat(NamedTuple):
    pid: int
    name: str
    state: str
    ppid: int
    flags: int
    user_ticks: int
    kernel_ticks: int
    threads: int
    started: int
    wait_status: int

    @property
    def identity(self) -> Identity:
        return Identity(self.pid, self.started)

    @property
    def ended(self) -> bool:
        # A process whose first thread has exited is shown as a zombie while the others run on.
        return self.state in "ZX" and self.threads <= 1


def stat(pid: int, tid: int | None = None) -> Stat | None:
    # The process-wide file adds up every thread's times; the first thread's own costs the same at any size.
    head, _, tail = text(f"/proc/{pid}/task/{tid or pid}/stat").rpartition(")")
    if not head:
        return None
    state, *rest = tail.split()
    field = dict(enumerate(map(int, rest), start=4))  # numbered as in proc(5)
    name = head.partition("(")[2]
    return Stat(tid or pid, name, state, *(field.get(number, 0) for number in (4, 9, 14, 15, 20, 22, 52)))


def age(started: int) -> float:
    """Return the seconds since a process's start time, which is in clock ticks since boot."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - started / os.sysconf("SC_CLK_TCK")


def alive(process: Identity) -> bool:
    found = stat(process.pid)
    return found is not None and found.started == process.started and not found.ended


def command(pid: int) -> tuple[str, ...]:
    line = text(f"/proc/{pid}/cmdline").rstrip("\0")
    return tuple(line.split("\0")) if line else ()


def environment(pid: int) -> dict[str, str]:
    """Return the environment as it was at exec, or nothing if the process has written a new title over it."""
    block = text(f"/proc/{pid}/environ")
    if block.endswith("\0\0"):  # setproctitle fills what the title leaves with zeros.
        return {}
    pairs = (entry.partition("=") for entry in block.split("\0"))
    return {name: value for name, equals, value in pairs if equals}


def owner(pid: int) -> tuple[int, int]:
    """Return a process's real user and group ids.

    They come from `status`, because the files in /proc belong to root when a process is not dumpable.
    """
    status = fields(f"/proc/{pid}/status")
    return int(status.get("Uid", "0").split()[0]), int(status.get("Gid", "0").split()[0])


def children(pid: int) -> list[int]:
    if os.path.exists("/proc/thread-self/children"):
        tasks = f"/proc/{pid}/task"
        return [int(child) for tid in numbers(tasks) for child in text(f"{tasks}/{tid}/children").split()]
    import psutil  # This kernel lacks CONFIG_PROC_CHILDREN.

    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def tree(roots: list[int]) -> list[Stat]:
    """These processes and all their descendants, parents first, zombies included."""
    found: dict[int, Stat] = {}
    queue = list(roots)
    for pid in queue:
        if pid not in found and (status := stat(pid)):
            found[pid] = status
            queue.extend(children(pid))
    return list(found.values())


def ancestry(pid: int) -> list[Stat]:
    """The process, its parent, and so on."""
    line: list[Stat] = []
    while pid and len(line) < MOST_ANCESTORS and (found := stat(pid)):
        line.append(found)
        pid = found.ppid
    return line


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    device: str
    inode: int
    path: str


class AddressSpace:
    """A process's memory map. Empty where it cannot be read."""

    def __init__(self, pid: int) -> None:
        self.mappings = []
        for line in text(f"/proc/{pid}/maps").split("\n")[:-1]:
            span, permissions, offset, device, inode, *path = line.split(None, 5)
            start, _, end = span.partition("-")
            self.mappings.append(
                Mapping(int(start, 16), int(end, 16), permissions, int(offset, 16), device, int(inode), "".join(path))
            )
        self._starts = [mapping.start for mapping in self.mappings]

    def at(self, address: int) -> Mapping | None:
        index = bisect_right(self._starts, address) - 1
        return self.mappings[index] if index >= 0 and address < self.mappings[index].end else None

    def header_of(self, mapping: Mapping) -> Mapping | None:
        """The mapping of the start of the same file, where its ELF header lies."""
        for index in range(bisect_right(self._starts, mapping.start) - 1, -1, -1):
            other = self.mappings[index]
            if other.offset == 0 and (other.inode, other.path) == (mapping.inode, mapping.path):
                return other
        return None
