"""Tell a busy wait from work, by sampling one thread's registers.

Work keeps reaching states that it has not been in: a counter, a pointer or a sum is always different. A busy wait goes
round the same few. A state is the registers together with a little of the memory that each points at, because Python
keeps its numbers in objects whose addresses it reuses.
"""

import random
import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Literal, NamedTuple

from hangdoc.capture import stops
from hangdoc.capture.forked import run_forked
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import arch, elf, perf, procfs, ptrace
from hangdoc.linux.memory import Memory, as_words

MOST_SAMPLES = 2500
FIRST_SAMPLES = 40
"""The number of samples after which a thread that mostly polls or yields is judged."""
# A spin of some hundred instructions repeats at least FEWEST_REPEATS states within UNTIL_REPEATS samples.
UNTIL_REPEATS, FEWEST_REPEATS = 160, 4
WINDOW = 100
"""How many of the latest samples are checked for new states."""
NOVEL_IN_A_SPIN = 8
"""The most new states in that window for the thread to count as spinning."""
MOSTLY = 0.7
"""The share of the first samples that must find the thread polling or yielding."""
FEWEST_TICKS, KERNEL_SHARE = 20, 0.35
"""Clock ticks of CPU time to observe, and the share of them that a yielding spin spends in the kernel."""
PAUSE = 0.001
"""The longest pause between two samples, in seconds."""
POINTED_AT = 32
"""Bytes that are read at the address in each register."""
RUN_BEFORE_A_SAMPLE = 50_000
"""Nanoseconds of CPU time that the thread must have used before it is sampled again."""
STOP_DEADLINE = 0.5
"""Seconds to wait for the thread to stop."""
TIME_ALLOWED = 5.0
"""Seconds for which one thread may be sampled."""
# A native loop that does little but read the clock, or stay in a GPU's driver, is polling, though its states differ.
DRIVER = re.compile(r"/lib(cuda|amdhip64|hsa-runtime64)\.so")
CLOCK = "[vdso]"
NEAR_THE_TOP = 256
"""A call to read the clock has its caller's address within this many bytes of the top of the stack."""

Spin = Literal["no", "yes", "in the driver"]


class State(NamedTuple):
    parts: frozenset[int]
    """A hash of the registers, and one of each piece of memory, which may have been read a moment later."""
    pc: int
    top_of_stack: bytes


def spin_of(pid: int, tid: int, native: bool) -> Spin:
    """Return whether a thread is in a busy wait; `no` where that cannot be told.

    `native` says that the thread is not running Python.
    """
    if not (host := arch.HOST):
        return "no"
    try:
        return run_forked(f"sampling thread {tid}", lambda: _spin_of(pid, tid, native, host), 4 * TIME_ALLOWED)
    except ToolFailed:
        return "no"


def _spin_of(pid: int, tid: int, native: bool, host: arch.Architecture) -> Spin:
    space, states = procfs.AddressSpace(pid), list[State]()
    with Memory(pid) as memory:
        probe = Probe(pid, tid, native, memory, space, host)
        try:
            found, states = probe.judge(probe.samples())
        except OSError:
            found, states = probe.judge(probe.stops())
        else:
            # A sample has no floating-point registers, and they may be all that a native loop changes.
            if native and found == "repeats" and (closer := probe.judge(probe.stops()))[1]:
                found, states = closer
    if not found:
        return "no"
    in_driver = sum(_is_in_driver(space, state) for state in states)
    return "in the driver" if native and in_driver > len(states) * MOSTLY else "yes"


def _is_in_driver(space: procfs.AddressSpace, state: State) -> bool:
    """Return whether the thread is in a GPU's driver, or in a call that the driver makes as it waits."""
    places = (space.at(address) for address in (state.pc, *as_words(state.top_of_stack)))
    return any(code and "x" in code.permissions and DRIVER.search(code.path) for code in places)


class Probe(NamedTuple):
    pid: int
    tid: int
    native: bool
    memory: Memory
    space: procfs.AddressSpace
    host: arch.Architecture

    def judge(self, samples: Iterator[State]) -> tuple[Literal["polls", "repeats", ""], list[State]]:
        """Return how the thread spins, if it does, and the states that were sampled."""
        seen: set[int] = set()
        novel: list[bool] = []
        states: list[State] = []
        for state in islice(samples, MOST_SAMPLES):
            states.append(state)
            novel.append(not state.parts <= seen)
            seen |= state.parts
            if len(states) == FIRST_SAMPLES and self._mostly_waits(states):
                return "polls", states
            if len(states) == UNTIL_REPEATS and novel.count(False) < FEWEST_REPEATS:
                break
            if len(states) > WINDOW and sum(novel[-WINDOW:]) <= NOVEL_IN_A_SPIN:
                return "repeats", states
            time.sleep(random.uniform(0.2, 1) * PAUSE)
        return "", states

    def samples(self) -> Iterator[State]:
        """Yield states without stopping the thread. Raises OSError where the kernel does not allow that."""
        deadline = time.monotonic() + TIME_ALLOWED
        with closing(perf.Sampler(self.tid, self.host, RUN_BEFORE_A_SAMPLE, NEAR_THE_TOP)) as sampler:
            while (left := deadline - time.monotonic()) > 0 and (sample := sampler.take(left)):
                yield self._state(sample.registers, b"", sample.stack)

    def stops(self) -> Iterator[State]:
        """Yield states for as long as the thread may be stopped, which may be never."""
        streak, deadline = stops.Streak(self.pid, self.tid), time.monotonic() + 2 * stops.LONG_ENOUGH
        while not streak.allows_a_stop() and time.monotonic() < deadline:
            time.sleep(10 * PAUSE)
        deadline = time.monotonic() + TIME_ALLOWED
        with suppress(OSError):
            while time.monotonic() < deadline and streak.allows_a_stop():
                with ptrace.stopped(self.tid, STOP_DEADLINE):
                    general, floating = ptrace.registers(self.tid), ptrace.registers(self.tid, elf.NT_PRFPREG)
                    top_of_stack = self.memory.some(as_words(general)[self.host.sp], NEAR_THE_TOP)
                    state = self._state(general, floating, top_of_stack)
                streak.note_stop()
                yield state

    def _state(self, general: bytes, floating: bytes, top_of_stack: bytes) -> State:
        words = as_words(general)
        # Where in its loop the thread is says nothing of progress, and would only multiply the states.
        pc, words[self.host.pc], words[self.host.flags] = words[self.host.pc], 0, 0
        pieces = (hash((word, self.memory.some(word, POINTED_AT))) for word in set(words))
        return State(frozenset((hash((*words, floating)), *pieces)), pc, top_of_stack)

    def _mostly_waits(self, states: list[State]) -> bool:
        codes = (self.space.at(state.pc) for state in states if self.native)
        polling = sum(bool(code and (code.path == CLOCK or DRIVER.search(code.path))) for code in codes)
        call = self.host.yields
        yielding = sum(self.memory.some(state.pc - len(call), len(call)) == call for state in states)
        if polling + yielding <= len(states) * MOSTLY:
            return False
        return polling >= yielding or _has_high_kernel_time(self.pid, self.tid)


def _has_high_kernel_time(pid: int, tid: int) -> bool:
    """Return whether the thread spends enough of its CPU time in the kernel to be doing little but yield.

    Samples cannot tell: on a crowded core a thread is nearly always found at its yield, however much it does between
    two.
    """
    first, deadline = procfs.stat(pid, tid), time.monotonic() + TIME_ALLOWED / 2
    while first and (last := procfs.stat(pid, tid)) and time.monotonic() < deadline:
        user, kernel = last.user_ticks - first.user_ticks, last.kernel_ticks - first.kernel_ticks
        if user + kernel >= FEWEST_TICKS:
            return kernel >= (user + kernel) * KERNEL_SHARE
        time.sleep(10 * PAUSE)
    return False
