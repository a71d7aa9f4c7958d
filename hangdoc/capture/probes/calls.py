"""Learn whether some threads open connections, without stopping them.

A connection that opens and closes between two looks shows only in the count of its whole network, which on a real
machine never stands still. So the threads' processes are watched closely for new sockets, threads and children. Where
the kernel allows it, the threads' calls of `socket` are counted too, which finds even the briefest connection.
"""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

from hangdoc.capture.native import symbols
from hangdoc.linux import arch, elf, perf, procfs
from hangdoc.linux.memory import Memory, Unreadable

MOST_THREADS = 64
PAUSE = 0.0005
"""Seconds between two readings of the descriptors."""
C_LIBRARY = re.compile(r"/libc[.-][^/]*$")
CHILDRENS_FAULTS = 8
"""The place of `cminflt` among the fields of `stat` after the name. It rises with each child that is waited for."""


def stay_offline(threads: Sequence[tuple[int, int]], seconds: float) -> bool:
    """Whether none of these threads, each a PID and a thread id, opens a socket or starts anything for this long.

    False as soon as one may have, or ends, and wherever it cannot be told.
    """
    if len(threads) > MOST_THREADS:
        return False
    descriptors = {pid: set(procfs.numbers(f"/proc/{pid}/fd")) for pid, _ in threads}
    family, deadline = _family(threads), time.monotonic() + seconds
    with ExitStack() as cleanup:
        counters = [cleanup.enter_context(closing(each)) for each in _socket_counters(threads)]
        while time.monotonic() < deadline:
            for pid, known in descriptors.items():
                now = set(procfs.numbers(f"/proc/{pid}/fd"))
                if not now or any(procfs.link(f"/proc/{pid}/fd/{fd}").startswith("socket:") for fd in now - known):
                    return False
                known &= now
            if any(counter.count() for counter in counters):
                return False
            time.sleep(PAUSE)
    return all(procfs.stat(pid, tid) for pid, tid in threads) and _family(threads) == family


def _family(threads: Sequence[tuple[int, int]]) -> list[object]:
    """Return what changes when one of the threads' processes starts a thread or a child."""
    found: list[object] = []
    for pid in dict(threads):
        fields = procfs.text(f"/proc/{pid}/stat").rpartition(")")[2].split()
        found += [procfs.numbers(f"/proc/{pid}/task"), procfs.children(pid), fields[CHILDRENS_FAULTS:][:1]]
    return found


def _socket_counters(threads: Sequence[tuple[int, int]]) -> list[perf.CallCounter]:
    addresses = {pid: _address_of_socket(pid) for pid in dict(threads)}
    counters = []
    for pid, tid in threads:
        with suppress(OSError):
            if arch.HOST and (address := addresses[pid]):
                counters.append(perf.CallCounter(tid, arch.HOST, address))
    return counters


def _address_of_socket(pid: int) -> int | None:
    headers = (each for each in procfs.AddressSpace(pid).mappings if not each.offset and C_LIBRARY.search(each.path))
    with suppress(Unreadable), Memory(pid) as memory:
        if (header := next(headers, None)) and (offset := symbols.offset_of_export(pid, header, b"socket")):
            return elf.Image(memory, header.start).bias + offset
    return None
