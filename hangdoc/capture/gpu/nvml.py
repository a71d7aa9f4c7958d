"""Which processes keep an NVIDIA GPU busy, and how much of its memory they hold."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple, Protocol

import msgspec

from hangdoc.capture.own_processes import end_with_descendants
from hangdoc.capture.tools import ToolFailed, start_tool
from hangdoc.model.snapshot import Card, Throttle

DEADLINE = 2.0
RETRY_AFTER = 60.0
TIME_TO_DIE = 0.2
# The driver stamps a sample when its period ends, which may be after we have asked about that period.
OVERLAP = 1.0


class CardUsers(NamedTuple):
    address: str
    """Its place on the PCI bus as an Xid error gives it, or "" if the card could not be read."""
    held: Mapping[int, int | None] | None
    """The bytes that each PID holds on it. The driver may give no sizes, or no list at all."""
    throttle: Throttle | None = None


class GpuSample(NamedTuple):
    busy: dict[int, bool | None]
    memory: dict[int, int]
    cards: tuple[Card, ...]
    driver: str
    all_idle: bool = False
    listed: Mapping[int, int] = MappingProxyType({})
    """The bytes of GPU memory that each PID holds by the driver's account, even if that process no longer exists."""
    by_card: tuple[CardUsers, ...] = ()

    def is_busy(self, pid: int) -> bool | None:
        """Return whether the process has used a GPU since the previous sample, or None if that cannot be told."""
        return self.busy.get(pid, False if self.all_idle else None)

    def memory_of(self, pid: int) -> int | None:
        return self.memory.get(pid)

    def throttle_of(self, pid: int) -> Throttle | None:
        """Return that of the process's slowest card. A lone card is its own, however the driver numbers processes."""
        own = (card for card in self.by_card if len(self.by_card) == 1 or pid in (card.held or ()))
        return min(filter(None, (card.throttle for card in own)), key=lambda each: each.megahertz, default=None)


class GpuSource(Protocol):
    @property
    def gap(self) -> str:
        """Why the last sample was None."""

    def sample(self) -> GpuSample | None: ...


class _Reading(msgspec.Struct):
    """What the reader reports about one card. A figure that it could not read is None."""

    name: str = ""
    address: str = ""
    used: int = 0
    total: int = 0
    utilisation: int | None = None
    watts: int | None = None
    limit_watts: int | None = None
    throttle: Throttle | None = None
    was_used: bool = False
    memory: dict[int, int | None] | None = None
    """The bytes held by each process that has the card open, by PID."""
    active: set[int] | None = None

    @property
    def idle(self) -> bool:
        return self.utilisation == 0 and not self.was_used and not self.active

    def keeps_busy(self, pid: int) -> bool | None:
        if self.idle or (self.memory is not None and pid not in self.memory):
            return False
        if not self.active or self.memory is None:
            return None
        # Work credited to a process that is not on the card is numbered in another PID namespace, and may be anyone's.
        return pid in self.active or (False if self.active <= self.memory.keys() else None)


class _Answer(msgspec.Struct):
    driver: str = ""
    cards: tuple[_Reading, ...] = ()
    error: str = ""


class Gpus:
    """Samples the GPUs through a reader process, which starts at the first sample. It is not thread-safe."""

    def __init__(self, deadline: float = DEADLINE) -> None:
        self.gap = ""
        """Why the last sample was None."""
        self._deadline = deadline
        self._reader: subprocess.Popen[bytes] | None = None
        self._received = b""
        self._overdue = False
        self._retry_at = 0.0
        self._since = 0.0

    def sample(self) -> GpuSample | None:
        if time.monotonic() < self._retry_at:
            return None
        now = time.time()
        try:
            answer = self._ask(self._since if self._since < now else 0)
        except (ToolFailed, OSError, msgspec.MsgspecError) as error:
            self.close()
            self.gap, self._retry_at = f"No GPU activity: {error}.", time.monotonic() + RETRY_AFTER
            return None
        if answer is None:
            self.gap = f"No GPU activity: NVIDIA's driver did not answer within {self._deadline:g} s."
            return None
        self.gap, self._since = "", now - OVERLAP
        return _judge(answer)

    def close(self) -> None:
        reader, self._reader, self._received, self._overdue = self._reader, None, b"", False
        if reader:
            end_with_descendants(reader, TIME_TO_DIE)

    def _ask(self, since: float) -> _Answer | None:
        deadline = time.monotonic() + self._deadline
        if not self._reader:
            # It keeps hangdoc's folder, so that a relative path to the driver's library leads where the job's does.
            command = [sys.executable, os.path.join(os.path.dirname(__file__), "nvml_reader.py")]
            self._reader = start_tool(
                command, dict(os.environ), stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, folder=None
            )
        assert self._reader.stdin and self._reader.stdout
        # A late answer is stale. The next question starts where that one did, so it covers the same time.
        if self._overdue and self._receive(self._reader.stdout.fileno(), 0) is None:
            return None
        with suppress(BrokenPipeError):  # A reader that has ended has left its reason in the other pipe.
            self._reader.stdin.write(b"%d\n" % (since * 1e6))
        answer = self._receive(self._reader.stdout.fileno(), deadline)
        self._overdue = answer is None
        return answer

    def _receive(self, fd: int, deadline: float) -> _Answer | None:
        poll = select.poll()
        poll.register(fd)
        while b"\n" not in self._received:
            if not poll.poll(max(0, deadline - time.monotonic()) * 1000):
                return None
            if not (part := os.read(fd, 1 << 16)):
                raise ToolFailed("the process that reads NVML died")
            self._received += part
        line, _, self._received = self._received.partition(b"\n")
        answer = msgspec.json.decode(line, type=_Answer)
        if answer.error:
            raise ToolFailed(f"NVML says: {answer.error}")
        return answer


def _judge(answer: _Answer) -> GpuSample:
    readings = answer.cards
    listed = {pid for reading in readings for pid in reading.memory or ()}
    all_idle = bool(readings) and all(reading.idle for reading in readings)
    cards = tuple(Card(r.name, r.utilisation, r.used, r.total, r.watts, r.limit_watts) for r in readings)
    # In a container NVML may give the host's PIDs, and one of those can equal one of ours by chance.
    ours = {pid for pid in listed if os.path.exists(f"/proc/{pid}")}
    busy = {pid: busy_in_any(reading.keeps_busy(pid) for reading in readings) for pid in ours}
    if ours != listed and not all_idle:
        busy = {pid: state or None for pid, state in busy.items()}
    memory: dict[int, int] = {}
    for reading in readings:
        for pid, size in (reading.memory or {}).items():
            if size is not None:
                memory[pid] = memory.get(pid, 0) + size
    own_memory = {pid: memory[pid] for pid in memory.keys() & ours}
    by_card = tuple(CardUsers(reading.address, reading.memory, reading.throttle) for reading in readings)
    return GpuSample(busy, own_memory, cards, answer.driver, all_idle, memory, by_card)


def busy_in_any(states: Iterable[bool | None]) -> bool | None:
    """Return True if any state is True, else None if any is unknown (None), else False."""
    found = set(states)
    return True if True in found else None if None in found else False
