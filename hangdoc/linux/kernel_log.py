"""The OOM killer's victims, as the kernel's log names them."""

import os
import re
from typing import NamedTuple

from hangdoc.linux import procfs

LONGEST_RECORD = 8192
MOST_RECORDS = 100_000
FIRST_PID_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO
# A priority below 8 is the kernel's own; a program that writes to the log cannot have one.
VICTIM = re.compile(rb"[0-7],[^;]*;.{0,80}Killed process (\d+) \((.*)\).*anon-rss:(\d+)kB(?:.*shmem-rss:(\d+)kB)?")


class Victim(NamedTuple):
    name: str
    resident_bytes: int


def victims() -> dict[int, Victim]:
    """Return the victims by PID.

    There are none where the log may not be read, or in a PID namespace, where the log's PIDs mean other processes.
    """
    found: dict[int, Victim] = {}
    if procfs.link("/proc/self/ns/pid") != FIRST_PID_NAMESPACE:
        return found
    try:
        fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return found
    try:
        for _ in range(MOST_RECORDS):
            try:
                record = os.read(fd, LONGEST_RECORD)
            except BrokenPipeError:
                continue  # That record was overwritten.
            except OSError:
                break
            if not record:
                break
            if match := VICTIM.match(record):
                resident = (int(match[3]) + int(match[4] or 0)) << 10
                found[int(match[1])] = Victim(match[2].decode(errors="replace"), resident)
    finally:
        os.close(fd)
    return found
