"""Copy each thread's registers and stack, and leave the thread alone.

A blocked thread is copied as it waits. A running one is sampled where the kernel allows that, and otherwise stopped if
the rule in `stops` allows it.
"""

import time
from array import array
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from hangdoc.capture import stops
from hangdoc.capture.forked import run_forked
from hangdoc.linux import ancestor, perf, procfs, ptrace, sandbox
from hangdoc.linux.arch import Architecture
from hangdoc.linux.memory import WORD, Memory, as_words
from hangdoc.linux.tasks import counters, parse_syscall

LARGEST_STACK = 1 << 20
"""The most bytes that are copied of one stack."""
ALL_STACKS = 128 << 20
"""Bytes that a process's threads share equally, though each gets at least SMALLEST_STACK."""
SMALLEST_STACK = 16 << 10
MOST_STACKS = 3
"""The most stacks that are copied of one thread, alternate signal stacks included."""
UNKNOWN = 0x10
"""What stands for the frame pointer of a blocked thread, which /proc does not show. Nothing is mapped there."""
COMPUTING = 2_000_000
"""Nanoseconds of CPU time after which a thread that has not been found blocked is sampled."""
MOST_SAMPLERS = 16
"""Each locks memory, of which a user may lock little."""
OVERLAP = 4096
"""Bytes at the end of a sample that must still be the same, for the rest of the stack to belong to it."""
PATIENCE, PAUSE = 2 * stops.LONG_ENOUGH, 0.002
"""Seconds for which running threads are waited for, and seconds between looks at them."""
STOP_DEADLINE = 1.0
"""Seconds to wait for a thread to stop."""
DEADLINE = 20.0
"""Seconds that the whole copy may take."""


class ThreadCopy(NamedTuple):
    tid: int
    registers: bytes
    stacks: dict[int, bytes]
    """Its stacks' bytes, by start address. A thread in a handler on an alternate signal stack has two."""


class StackCopy(NamedTuple):
    threads: list[ThreadCopy]
    refused: list[int]
    """The threads that could not be read, or whose stop failed."""
    spared: list[int]
    """The threads that only a stop would have shown, and which a stop might have harmed."""
    frozen: float
    """Seconds during which any thread was held up."""
    limit: int
    """The most bytes that were copied of any one stack."""


def copy_stacks(
    pid: int, space: procfs.AddressSpace, architecture: Architecture, stop: Collection[int] = ()
) -> StackCopy:
    """Copy every thread's registers and stack, from a forked process. Raises ToolFailed if that process fails.

    The threads in `stop` are stopped whatever they do.
    """

    def copy() -> StackCopy:
        with Memory(pid) as memory:
            return Copier(pid, memory, space, architecture).copy_all(stop)

    return run_forked(f"copying the stacks of process {pid}", copy, DEADLINE)


class Copier:
    def __init__(self, pid: int, memory: Memory, space: procfs.AddressSpace, architecture: Architecture) -> None:
        self._pid, self._memory, self._space, self._architecture = pid, memory, space, architecture
        self._tids = procfs.numbers(f"/proc/{pid}/task")
        self._limit = min(LARGEST_STACK, max(SMALLEST_STACK, ALL_STACKS // max(len(self._tids), 1)))
        self._threads: list[ThreadCopy] = []
        self._refused: list[int] = []
        self._spared: list[int] = []
        self._frozen = 0.0
        self._samplers: dict[int, perf.Sampler] = {}
        self._streaks: dict[int, stops.Streak] = {}

    def copy_all(self, stop: Collection[int]) -> StackCopy:
        running = []
        for tid in self._tids:
            if tid in stop:
                self._stop(tid)
            elif not self._settle(tid):
                running.append(tid)
        deadline = time.monotonic() + PATIENCE
        while running and time.monotonic() < deadline:
            time.sleep(PAUSE)
            running = [tid for tid in running if not (self._settle(tid) or self._catch(tid))]
            for tid in self._samplers.keys() - running:
                self._samplers.pop(tid).close()
        threads = self._threads
        if self._architecture.signs_return_addresses:
            threads = [_without_signatures(thread, self._space) for thread in threads]
        refused, spared = self._living(self._refused), self._living([*self._spared, *running])
        return StackCopy(threads, refused, spared, self._frozen, self._limit)

    def _settle(self, tid: int) -> bool:
        """Deal with a thread that is not running, and return whether it was such a one."""
        if sandbox.hides_calls():
            if (stat := procfs.stat(self._pid, tid)) and stat.state == "R":
                return False
            self._spared.append(tid)
            return True
        before, line = counters(self._pid, tid), ancestor.syscall(self._pid, tid)
        if line.startswith("running"):
            return False
        if not (call := parse_syscall(line)) or not call.sp:
            self._refused.append(tid)
            return True
        stacks = self._stacks(call.sp)
        if counters(self._pid, tid) != before:  # It has run meanwhile, so the copy may be of two moments.
            return False
        registers = self._architecture.register_set(call.pc, call.sp, UNKNOWN)
        self._threads.append(ThreadCopy(tid, registers, stacks))
        return True

    def _catch(self, tid: int) -> bool:
        """Try to copy a running thread, and return whether it has been dealt with."""
        if tid in self._streaks:
            if may_stop := self._streaks[tid].allows_a_stop():
                self._stop(tid)
            return may_stop
        try:
            if tid not in self._samplers and len(self._samplers) < MOST_SAMPLERS:
                self._samplers[tid] = perf.Sampler(tid, self._architecture, COMPUTING, perf.LARGEST_STACK)
            sample = self._samplers[tid].take(0) if tid in self._samplers else None
        except OSError:
            self._streaks[tid] = stops.Streak(self._pid, tid)
            return False
        if sample:
            self._threads.append(ThreadCopy(tid, sample.registers, self._around(sample)))
        return sample is not None

    def _around(self, sample: perf.Sample) -> dict[int, bytes]:
        """Return the sample's stack, with what lies beyond it if the thread has not returned that far meanwhile."""
        sp = as_words(sample.registers)[self._architecture.sp]
        (start, now), *others = self._stacks(sp).items()
        end = sp - start + len(sample.stack)
        if len(now) <= end:  # The kernel reads on into whatever is mapped above the stack.
            return {sp: sample.stack[: len(now) - (sp - start)], **dict(others)}
        if sample.stack and now[:end].endswith(sample.stack[-OVERLAP:]):
            return {sp: sample.stack + now[end:], **dict(others)}
        return {sp: sample.stack}

    def _stop(self, tid: int) -> None:
        began = time.perf_counter()
        with suppress(OSError):
            with ptrace.stopped(tid, STOP_DEADLINE):
                registers = ptrace.registers(tid)
                stacks = self._stacks(as_words(registers)[self._architecture.sp])
            self._threads.append(ThreadCopy(tid, registers, stacks))
            self._frozen += time.perf_counter() - began
            return
        self._refused.append(tid)

    def _living(self, tids: list[int]) -> list[int]:
        return [tid for tid in tids if (stat := procfs.stat(self._pid, tid)) and stat.state not in "ZX"]

    def _stacks(self, sp: int) -> dict[int, bytes]:
        start, stack = self._above(sp)
        stacks = {start: stack}
        if self._architecture.signal_frame:
            mark, offset = self._architecture.signal_frame
            # Handlers nest, and frames of past ones linger; the outermost on an alternate stack leads off it.
            at = -1
            while len(stacks) < MOST_STACKS and (at := stack.find(mark, at + 1)) >= 0:
                interrupted = int.from_bytes(stack[at + offset : at + offset + WORD], "little")
                is_copied = any(0 <= interrupted - low < len(data) for low, data in stacks.items())
                if self._space.at(interrupted) and not is_copied:
                    stacks.update([self._above(interrupted)])
        return stacks

    def _above(self, sp: int) -> tuple[int, bytes]:
        mapping = self._space.at(sp)
        start = max(sp - self._architecture.red_zone, mapping.start if mapping else sp) & -WORD
        return start, self._memory.some(start, min(self._limit, mapping.end - start if mapping else self._limit))


def _without_signatures(thread: ThreadCopy, space: procfs.AddressSpace) -> ThreadCopy:
    """Strip Arm's signatures from the return addresses of a copy, so that no unwinder needs to know of them."""
    stacks = {start: _stripped(stack, space) for start, stack in thread.stacks.items()}
    return ThreadCopy(thread.tid, _stripped(thread.registers, space), stacks)


def _stripped(data: bytes, space: procfs.AddressSpace) -> bytes:
    """A signature takes the bits that no address uses, and the main thread's stack lies at the highest address."""
    words, mask = array("Q", as_words(data)), (1 << (space.mappings[-1].end - 1).bit_length()) - 1
    for index, word in enumerate(words):
        if word > mask and (code := space.at(word & mask)) and "x" in code.permissions:
            words[index] = word & mask
    return words.tobytes()
