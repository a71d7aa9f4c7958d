"""Follow one process's steps: search its counters until one is the step, and again whenever that stands still."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from hangdoc.capture.cpython.layouts import Layout
from hangdoc.capture.steps.blocks import Block, blocks_around
from hangdoc.capture.steps.choice import (
    BAR,
    COLLECTIVE,
    ENOUGH_RISES,
    OF_STEPS,
    Candidate,
    InnerState,
    StandIn,
    likeliest_first,
)
from hangdoc.capture.steps.counters import Key, Level, MainStack
from hangdoc.libraries.source_files import is_users_file
from hangdoc.linux.memory import Memory, Unreadable
from hangdoc.model.look import StepLook

if TYPE_CHECKING:
    from hangdoc.capture.flight_recorder import Recorder

MOST_CANDIDATES = 2000
SEARCHES_BEFORE_COLLECTIVES = 10
EAGER_READINGS, MOST_SKIPPED = 8, 20
"""For every EAGER_READINGS without a loop at work, one more is skipped between two that are made."""
FORGET_AFTER = 500
"""After this many searches the types and code that were read are forgotten, since their addresses may be reused."""
SHARE, ALLOWANCE = 0.0002, 0.25
"""Searches may take this share of a core, after a first allowance in seconds."""


class Budget:
    """The processor time that all of a job's searches share."""

    def __init__(self) -> None:
        self._left, self._at = ALLOWANCE, 0.0

    def allows(self, now: float) -> bool:
        self._left, self._at = min(ALLOWANCE, self._left + SHARE * (now - self._at)), now
        return self._left > 0

    def spend(self, seconds: float) -> None:
        self._left -= seconds


class Loop(NamedTuple):
    code: int
    lines: range


class Outside(NamedTuple):
    """A counter that is not on the stack."""

    value: int
    goes_on: bool


class BarLoops:
    """The loops that the main thread was in while a progress bar rose.

    A bar that passes through a buffer may never be seen full, so its count alone does not show that it goes on.
    """

    def __init__(self) -> None:
        self.loops: list[Loop] = []
        self._bar = (0, 0)
        self._seen: list[Loop] | None = None
        """Those at the bar's first count. Only a further rise shows that the thread had not yet left them."""

    def note(self, bar: tuple[int, int], loops_now: Callable[[], list[Loop]]) -> None:
        if bar[1] != self._bar[1] or bar[0] < self._bar[0]:
            self._seen = None
        if bar != self._bar:
            if self._seen is None:
                self._seen = loops_now()
            else:
                self.loops = self._seen
        self._bar = bar


class StepReader:
    def __init__(self, pid: int, layout: Layout, ident: int, is_rank: bool, budget: Budget) -> None:
        """`ident` is the main thread's `pthread_t`."""
        self._pid, self._is_rank, self._budget = pid, is_rank, budget
        self._memory = Memory(pid)
        self._new_stack = partial(MainStack, self._memory, layout, ident)
        self._stack: MainStack | None = None
        self._blocks = lru_cache(maxsize=256)(partial(blocks_around, pid))
        self._candidates: dict[Key, Candidate] = {}
        self._step: Candidate | None = None
        self._stand_in: StandIn | None = None
        self._loops: list[Loop] = []
        """The step's own loop, and then those over epochs that lie around it."""
        self._bar_loops = BarLoops()
        self._searches = 0
        self._skipped = 0
        self._idle_readings = 0
        """How many readings there have been since any loop was seen to work."""
        self._inner = InnerState()
        self._recorders: list[Recorder] | None = None

    def close(self) -> None:
        self._memory.close()

    def read(self, now: float, cpu: int, bar: tuple[int, int] | None) -> StepLook | None:
        """`cpu` is the main thread's time on a processor so far, and `bar` a progress bar's count and total."""
        self._idle_readings += 1
        if not self._step and not bar and self._skipped < min(MOST_SKIPPED, self._idle_readings // EAGER_READINGS):
            self._skipped += 1
            return None
        self._skipped = 0
        try:
            self._stack = stack = self._stack or self._new_stack()
            levels = stack.levels()
            if bar:
                self._bar_loops.note(bar, partial(self._all_loops, stack, levels))
            step, before = self._step, self._step.value if self._step else 0
            look = self._read(stack, levels, now, cpu, self._outside(bar))
            if look and self._step and (self._step is not step or look.number < before):
                return self._with_loop(look, self._step.key, stack, levels, bar)
            return look
        except Unreadable:  # The stack changed under the reading, or the process has ended.
            return None

    def _read(
        self, stack: MainStack, levels: list[Level], now: float, cpu: int, outside: dict[Key, Outside]
    ) -> StepLook | None:
        step, stepped = self._step, False
        if step:
            value = outside[step.key].value if step.key in outside else stack.counter(levels, step.key)
            if self._stand_in:
                value = self._stand_in.fill_in(value, step.value, partial(stack.counter, levels))
            stepped = value is not None and step.note(now, value, cpu)
            if stepped:
                self._inner = InnerState()
            if stepped and step.is_steady and step.rises > ENOUGH_RISES:
                return StepLook(self._pid, now, step.key.name, step.value)
        works, advances = None, False
        if self._budget.allows(now):
            began = time.thread_time()
            works = self._search(stack, levels, now, cpu, outside)
            advances = step is not None and not stepped and self._advances(stack, levels, now)
            self._budget.spend(time.thread_time() - began)
        if not self._step:
            return None
        if self._step is not step:
            return StepLook(self._pid, now, self._step.key.name, self._step.value, tuple(self._step.changes))
        if stepped:
            return StepLook(self._pid, now, step.key.name, step.value)
        goes_on = outside[step.key].goes_on if step.key in outside else _is_in(stack, levels, self._loops)
        if step.key == BAR and self._bar_loops.loops:
            goes_on = goes_on and _is_in(stack, levels, self._bar_loops.loops)
        return StepLook(self._pid, now, step.key.name, step.value, (), goes_on, _place(stack, levels), works, advances)

    def _with_loop(
        self, look: StepLook, key: Key, stack: MainStack, levels: list[Level], bar: tuple[int, int] | None
    ) -> StepLook:
        """Add which loop the counter is now that of. One name may count the steps of several, at other speeds."""
        ranks = (each.value for each in self._candidates.values() if each.key.name == "rank" and not each.rises)
        look = replace(look, loop=bar[1] if bar and key == BAR else 0, rank=next(ranks, None))
        with suppress(Unreadable, StopIteration):
            depth = next(depth for depth, level in enumerate(levels) if level.code == key.code)
            for outer in range(depth, -1, -1):
                file = stack.code(levels[outer]).file
                if block := _own_loop(key, self._blocks(file, stack.line(levels[outer])) or []):
                    # A framework's loop ends by a state of its own. Any other library's goes over tasks of all sizes.
                    ends = block.ends_by(key.name) if is_users_file(file) else OF_STEPS.search(key.name)
                    loop = hash((_place(stack, levels[:outer]), block.lines.start)) & 0xFFFF_FFFF
                    return replace(look, loop=loop, open_ended=block.is_endless or not ends)
        return look

    def _advances(self, stack: MainStack, levels: list[Level], now: float) -> bool:
        """Return whether a loop inside the step has changed its state since the last search, as a rollout does."""
        risen = (each for each in self._candidates.values() if len(each.changes) > 1 and each.changes[-1][0] == now)
        return self._inner.advances(now, stack.state(levels)) or any(each.runs_in_real_time for each in risen)

    def _outside(self, bar: tuple[int, int] | None) -> dict[Key, Outside]:
        found = {BAR: Outside(bar[0], bar[0] < bar[1])} if bar else {}
        has_no_other = self._step.key == COLLECTIVE if self._step else self._searches >= SEARCHES_BEFORE_COLLECTIVES
        if self._is_rank and has_no_other:
            from hangdoc.capture.flight_recorder import find_recorders, latest_call

            if self._recorders is None and not self._searches % SEARCHES_BEFORE_COLLECTIVES:
                self._recorders = find_recorders(self._pid)
            if call := latest_call(self._memory, self._recorders or []):
                found[COLLECTIVE] = Outside(call.number, not call.finished)
        return found

    def _search(self, stack: MainStack, levels: list[Level], now: float, cpu: int, outside: dict[Key, Outside]) -> bool:
        """Read every counter, and choose the step again. Return whether some loop has gone on with real work."""
        self._searches += 1
        if not self._searches % FORGET_AFTER:
            self._stack = None
        found = stack.all_counters(levels) | {key: (each.value, len(levels)) for key, each in outside.items()}
        if len(self._candidates) > MOST_CANDIDATES:
            self._candidates = {key: each for key, each in self._candidates.items() if key in found or each.rises}
        changed = []
        for key, (value, depth) in found.items():
            candidate = self._candidates.get(key) or self._candidates.setdefault(key, Candidate(key, now, value, cpu))
            candidate.depth = depth
            candidate.note(now, value, cpu)
            if candidate.changes[-1][0] == now and len(candidate.changes) > 1:
                changed.append(candidate)
        working = [each for each in changed if self._is_work(stack, levels, each)]
        self._idle_readings = 0 if working else self._idle_readings
        step = self._step
        self._choose(stack, levels, working)
        if self._step and (self._step is not step or (self._step in working and not self._stand_in)):
            self._stand_in = StandIn.among(working, self._step)
        return bool(working)

    def _is_work(self, stack: MainStack, levels: list[Level], candidate: Candidate) -> bool:
        if not candidate.key.code:
            return True
        level = levels[candidate.depth]
        return candidate.is_work(self._blocks(stack.code(level).file, stack.line(level)))

    def _choose(self, stack: MainStack, levels: list[Level], working: list[Candidate]) -> None:
        step = self._step
        for candidate in likeliest_first(working):
            if candidate is step:
                return
            if step and step.is_steady and not (step in working and step.rises <= ENOUGH_RISES):
                # An evaluation does not replace the step, but a loop that has gone on for far longer does.
                has_left_all = not _is_in(stack, levels, self._loops)
                has_left_own = not _is_in(stack, levels, self._loops[:1])
                if not ((has_left_all and step.key.code) or (has_left_own and candidate.rises > 2 * step.rises)):
                    return
            loops = self._loops_around(stack, levels[: candidate.depth + 1]) if candidate.key.code else []
            if loops or not candidate.key.code:
                self._step, self._loops = candidate, loops
                return

    def _all_loops(self, stack: MainStack, levels: list[Level]) -> list[Loop]:
        around = ((level, self._blocks(stack.code(level).file, stack.line(level))) for level in levels)
        return [Loop(level.code, block.lines) for level, blocks in around for block in blocks or () if block.is_loop]

    def _loops_around(self, stack: MainStack, levels: list[Level]) -> list[Loop]:
        """Return the innermost loop of these frames, and those around it up to the first that has no known end."""
        loops: list[Loop] = []
        for level in reversed(levels):
            line = stack.line(level)
            blocks = self._blocks(stack.code(level).file, line)
            if blocks is None:  # Without the source, only this very line is known to be in the loop.
                return loops or [Loop(level.code, range(line, line + 1))]
            for block in blocks:
                if block.is_loop and loops and not block.counts_rounds:
                    return loops
                if block.is_loop:
                    loops.append(Loop(level.code, block.lines))
        return loops


def _own_loop(key: Key, blocks: list[Block]) -> Block | None:
    loops = [block for block in blocks if block.is_loop]
    return next((loop for loop in loops if loop.names(key.name)), next(iter(loops), None))


def _is_in(stack: MainStack, levels: list[Level], loops: list[Loop]) -> bool:
    return any(level.code == loop.code and stack.line(level) in loop.lines for loop in loops for level in levels)


def _place(stack: MainStack, levels: list[Level]) -> int:
    """Return a number that is the same whenever the thread is on the same lines of the user's code."""
    lines = []
    for level in levels:
        with suppress(Unreadable):
            if is_users_file(stack.code(level).file):
                lines.append(stack.line(level))
    return hash(tuple(lines)) & 0xFFFF_FFFF
