"""The CPU time and memory of hangdoc's own processes."""

import os

from hangdoc.linux import procfs, tasks

MIB = 1 << 20


def cpu_seconds(pid: int) -> float:
    """Its own, to the nanosecond, and that of the children that it has waited for, such as py-spy."""
    fields = procfs.text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return (tasks.process_cpu(pid) or 0) / 1e9 + children


def resident_bytes(pid: int, field: str = "Rss") -> int:
    return int(procfs.fields(f"/proc/{pid}/smaps_rollup")[field].split()[0]) << 10
