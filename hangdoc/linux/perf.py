"""Watch a running thread through perf_event_open(2), which neither stops it nor shows in any of its calls.

Docker's default profile forbids it, and so does a `perf_event_paranoid` above 2, unless hangdoc is root.
"""

import fcntl
import mmap
import os
import select
import struct
from array import array
from typing import NamedTuple

from hangdoc.linux.arch import Architecture
from hangdoc.linux.memory import WORD, as_words
from hangdoc.linux.system_calls import syscall

# perf_event_attr up to sample_stack_user: type, size, config, sample_period, sample_type, flags, wakeup_events,
# bp_type, bp_addr, bp_len, sample_regs_user and sample_stack_user.
ATTRIBUTES = struct.Struct("<IIQQQ8xQIIQQ8xQI4x")
SOFTWARE, CPU_CLOCK = 1, 0
BREAKPOINT, ON_EXECUTION = 5, 4
DISABLED, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1 << 0, 1 << 5, 1 << 6
REGISTERS_AND_STACK = 1 << 12 | 1 << 13
ANY_PROCESSOR, NO_GROUP, CLOSE_ON_EXEC = -1, -1, 8
REFRESH = 0x2402
HEAD_AT, TAIL_AT = 1024, 1032
"""Where the first page of the ring has the positions of its writer and its reader."""
RECORD = struct.Struct("<I2xH")  # type, size
SAMPLE, ABI_64 = 9, 2
LARGEST_STACK = 63 << 10
"""A whole record must be shorter than 64 KiB."""
RING = 64 << 10


class Sample(NamedTuple):
    registers: bytes
    """In the order of the kernel's general register set."""
    stack: bytes
    """The bytes from the stack pointer up. They end early at a page that is not in memory."""


class Sampler:
    """Takes one sample of a thread at a time. Raises OSError where the kernel does not allow that."""

    def __init__(self, tid: int, architecture: Architecture, after: int, stack_size: int) -> None:
        """A sample is taken once the thread has run for `after` nanoseconds since it was asked for."""
        self._architecture, self._asked = architecture, False
        wanted = sum(1 << number for number in architecture.perf_registers)

        def attributes(flags: int) -> bytes:
            event = (SOFTWARE, ATTRIBUTES.size, CPU_CLOCK, after, REGISTERS_AND_STACK)
            return ATTRIBUTES.pack(*event, DISABLED | flags, 1, 0, 0, 0, wanted, stack_size)

        try:
            # A thread that is in the kernel at that moment gives the registers with which it went in.
            self._fd = _open(attributes(0), tid, architecture)
        except PermissionError:
            self._fd = _open(attributes(EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR), tid, architecture)
        try:
            self._ring = mmap.mmap(self._fd, mmap.PAGESIZE + RING)
        except OSError:
            os.close(self._fd)
            raise

    def close(self) -> None:
        self._ring.close()
        os.close(self._fd)

    def take(self, timeout: float) -> Sample | None:
        """Return a new sample, or None if there is none within `timeout` seconds. The request then stands."""
        if not self._asked:
            fcntl.ioctl(self._fd, REFRESH, 1)
            self._asked = True
        poll = select.poll()
        poll.register(self._fd, select.POLLIN)
        if not poll.poll(timeout * 1000):
            return None
        self._asked = False
        records = self._unread()
        while records:
            kind, size = RECORD.unpack_from(records)
            if kind == SAMPLE:
                return self._parse(records[RECORD.size : size])
            records = records[max(size, RECORD.size) :]
        return None

    def _unread(self) -> bytes:
        head, tail = as_words(self._ring[HEAD_AT : TAIL_AT + WORD])
        start, data = tail % RING, self._ring[mmap.PAGESIZE :]
        struct.pack_into("<Q", self._ring, TAIL_AT, head)
        return (data[start:] + data[:start])[: head - tail]

    def _parse(self, record: bytes) -> Sample | None:
        """A record holds the ABI, the registers, the room for the stack, the stack, and how much of that is filled."""
        places = self._architecture.perf_registers
        stack_at = WORD * (len(places) + 2)
        abi, *values = as_words(record[:stack_at])
        if abi != ABI_64:
            return None
        registers = array("Q", bytes(self._architecture.registers * WORD))
        for number, value in zip(sorted(places), values, strict=False):
            registers[places[number]] = value
        filled = int.from_bytes(record[-WORD:], "little")
        return Sample(registers.tobytes(), record[stack_at : stack_at + filled])


class CallCounter:
    """Counts how often a thread runs one instruction. Raises OSError where the kernel does not allow that."""

    def __init__(self, tid: int, architecture: Architecture, address: int) -> None:
        event = (BREAKPOINT, ATTRIBUTES.size, 0, 0, 0, EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR)
        where = (ON_EXECUTION, address, architecture.breakpoint_length)
        self._fd = _open(ATTRIBUTES.pack(*event, 0, *where, 0, 0), tid, architecture)

    def close(self) -> None:
        os.close(self._fd)

    def count(self) -> int:
        return int.from_bytes(os.read(self._fd, WORD), "little")


def _open(attributes: bytes, tid: int, architecture: Architecture) -> int:
    return syscall(architecture.perf_event_open, attributes, tid, ANY_PROCESSOR, NO_GROUP, CLOSE_ON_EXEC)
