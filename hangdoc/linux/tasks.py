"""What the kernel says of one thread, without stopping it: its counters and the system call that it is in."""

import re
import time
from typing import NamedTuple

from hangdoc.linux import ancestor, arch, procfs, sandbox

NANOSECONDS_PER_TICK = 10_000_000
CPUCLOCK_SCHED = 2
BLOCKS = re.compile(r"\nvoluntary_ctxt_switches:\s*(\d+)")
REREADS = 3
"""How many more times a thread is read if it is found running."""
REREAD_PAUSE = 0.001
"""Seconds between two reads of a thread that is found running."""


class Counters(NamedTuple):
    cpu: int
    """The CPU time that it has used, in nanoseconds."""
    slices: int
    """How many times it was put on a processor."""


class Syscall(NamedTuple):
    name: str
    """The call's name in `arch`, or "" for a call that is not listed there."""
    arguments: tuple[int, ...]
    sp: int
    pc: int


class Task(NamedTuple):
    tid: int
    name: str
    state: str
    counters: Counters
    syscall: Syscall | None
    """The call that it is in. None while it runs, or where that may not be read."""
    wchan: str
    read: int
    written: int
    last_scheduled: float | None
    """When it last ran, in seconds on the scheduler's own clock."""
    blocks: int | None = None
    """How many times it has had to wait, not counting yields."""


def process_cpu(pid: int) -> int | None:
    """Return the CPU time of all a process's threads, in nanoseconds, or None if it is gone."""
    try:
        return time.clock_gettime_ns(~pid << 3 | CPUCLOCK_SCHED)  # as clock_getcpuclockid(3) makes it
    except OSError:
        return None


def counters(pid: int, tid: int) -> Counters | None:
    figures = procfs.text(f"/proc/{pid}/task/{tid}/schedstat").split()
    if figures and figures[2] != "0":
        return Counters(int(figures[0]), int(figures[2]))
    # A kernel without CONFIG_SCHED_INFO has no such file, or zeros in it.
    status, stat = procfs.fields(f"/proc/{pid}/task/{tid}/status"), procfs.stat(pid, tid)
    switches = sum(int(status.get(f"{kind}_ctxt_switches", 0)) for kind in ("voluntary", "nonvoluntary"))
    return stat and Counters((stat.user_ticks + stat.kernel_ticks) * NANOSECONDS_PER_TICK, switches)


def read_tasks(pid: int, before: dict[int, Task]) -> dict[int, Task]:
    """Return every living thread, by id. One that has not run since `before` is not read again."""
    tasks = {}
    for tid in procfs.numbers(f"/proc/{pid}/task"):
        known = before.get(tid)
        # A sandbox counts time in whole ticks, and so misses a short run.
        if known and known.state == "S" and not sandbox.hides_calls() and known.counters == counters(pid, tid):
            tasks[tid] = known
        elif task := _read_task(pid, tid):
            tasks[tid] = task
    # A thread that wakes often is now and then caught between two waits; one that computes is running every time.
    for _ in range(REREADS):
        running = [tid for tid, task in tasks.items() if task.state == "R"]
        if running:
            time.sleep(REREAD_PAUSE)
            tasks.update((tid, task) for tid in running if (task := _read_task(pid, tid)))
    return tasks


def _read_task(pid: int, tid: int) -> Task | None:
    folder = f"/proc/{pid}/task/{tid}"
    count, stat = counters(pid, tid), procfs.stat(pid, tid)
    if not count or not stat or stat.state in "ZX":
        return None
    call = ancestor.syscall(pid, tid)
    io = procfs.fields(f"{folder}/io")
    state = "R" if call.startswith("running") else stat.state
    blocks = BLOCKS.search(procfs.text(f"{folder}/status"))
    return Task(
        tid=tid,
        name=stat.name,
        state=state,
        counters=count,
        syscall=parse_syscall(call),
        wchan=procfs.text(f"{folder}/wchan").lstrip("0"),
        read=int(io.get("rchar", 0)),
        written=int(io.get("wchar", 0)),
        last_scheduled=scheduler_clock(folder),
        blocks=int(blocks[1]) if blocks else None,
    )


def parse_syscall(line: str) -> Syscall | None:
    number, *rest = line.split() or [""]
    if len(rest) < 2 or not arch.HOST:
        return None
    *arguments, sp, pc = (int(word, 16) for word in rest)
    return Syscall(arch.HOST.syscalls.get(int(number), ""), tuple(arguments), sp, pc)


def scheduler_clock(folder: str = "/proc/thread-self") -> float | None:
    """Return when the thread at this /proc folder last ran, in seconds; for the calling thread, that is now.

    The clock drifts from uptime, so compare only its own readings.
    """
    value = procfs.text(f"{folder}/sched").partition("\nse.exec_start")[2].partition("\n")[0].lstrip(" :")
    try:
        return float(value) / 1000
    except ValueError:
        return None
