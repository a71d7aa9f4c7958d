"""Unwind threads of which only the program counter and the stack pointer are known.

Unwind records lead outwards from those two, until a function keeps its place in the frame pointer, or on Arm has its
return address in a register. The unwinding then goes on from a frame record on the stack: a saved frame pointer and a
return address. A stack also holds the records of calls that have long returned. So a record is believed only if each
return address that follows from it comes after a call that can have led to the frame within, all the way out to
the start of the thread.
"""

from collections.abc import Callable, Iterator
from itertools import count, islice, pairwise
from typing import NamedTuple

from hangdoc.capture.native.corefile import Place, Trace
from hangdoc.capture.native.program import Link, Program
from hangdoc.capture.native.stack_copy import UNKNOWN, ThreadCopy
from hangdoc.linux.arch import Architecture
from hangdoc.linux.memory import WORD, as_words

MOST_GUESSES = 8
"""How many of the nearest records are tried, and beyond those, how many whose call is certain."""
LARGEST_FRAME = 256 << 10
"""Bytes of stack that are searched for the record."""

Unwinder = Callable[[list[ThreadCopy]], dict[int, Trace]]


class Guess(NamedTuple):
    """A frame record that may be the one that was missed."""

    return_address: int
    registers: bytes
    """Those of the function that it returns to."""
    between: list[Place]
    """The function that the record belongs to, if that is not the last one that was unwound."""
    link: Link
    is_expected: bool
    """Whether it lies just where the function's first instructions put it."""

    @property
    def is_sure(self) -> bool:
        return self.is_expected and self.link == Link.CERTAIN


class Recovery:
    def __init__(self, program: Program, architecture: Architecture, deepest: int) -> None:
        self._program, self._architecture, self._deepest = program, architecture, deepest

    def unwind(self, threads: list[ThreadCopy], unwinder: Unwinder) -> tuple[dict[int, list[Place]], list[int]]:
        """Return the frames of each thread by its id, and the ids of those whose stacks could not be followed."""
        traces = unwinder(threads)
        found = {tid: self._while_called(trace.places) for tid, trace in traces.items()}
        cut = [each for each in threads if each.tid in traces and traces[each.tid].frame_pointer in (UNKNOWN, None)]
        cut = [each for each in cut if 0 < len(found[each.tid]) == len(traces[each.tid].places) < self._deepest]
        # Each guess is unwound as a thread of its own.
        ids = count(1)
        guesses = {each.tid: {next(ids): guess for guess in self._guesses(each, traces[each.tid])} for each in cut}
        trials = [
            each._replace(tid=number, registers=guess.registers)
            for each in cut
            for number, guess in guesses[each.tid].items()
        ]
        outcomes, lost = unwinder(trials) if trials else {}, []
        for tid, tried in guesses.items():
            rest = self._best([(guess, outcomes[number]) for number, guess in tried.items() if number in outcomes])
            found[tid] += rest
            if not rest:
                lost.append(tid)
        return found, lost

    def _while_called(self, places: list[Place]) -> list[Place]:
        """Return the frames up to the first whose address does not follow a call."""
        for index, (address, returns) in enumerate(places):
            if returns and not self._program.targets(address):
                return places[:index]
        return places

    def _guesses(self, thread: ThreadCopy, trace: Trace) -> list[Guess]:
        guesses = self._records(thread, trace)
        first = list(islice(guesses, 1))
        if first and first[0].is_sure:
            return first
        nearest = [*first, *islice(guesses, MOST_GUESSES - 1)]
        return [*nearest, *islice((guess for guess in guesses if guess.link == Link.CERTAIN), MOST_GUESSES)]

    def _records(self, thread: ThreadCopy, trace: Trace) -> Iterator[Guess]:
        """Yield what could be the record that follows the last frame of a trace, innermost first."""
        program, (address, returns) = self._program, trace.places[-1]
        if not (function := program.function(address - returns)) or trace.sp is None:
            return
        lowest = trace.sp + program.record_offset(address - returns)
        may_be_leaf = program.instructions.links and len(trace.places) == 1
        for start, stack in thread.stacks.items():
            if not 0 <= lowest - start < len(stack):
                continue
            words = as_words(stack[lowest - start : lowest - start + LARGEST_FRAME])
            for index, (saved, return_address) in enumerate(pairwise(words)):
                if not program.targets(return_address):
                    continue
                link, between = program.link(return_address, function), list[Place]()
                if (
                    may_be_leaf
                    and link != Link.CERTAIN
                    and (calls := program.callers_between(return_address, function))
                ):
                    # Of several calls in that function, nothing tells which it was.
                    link = Link.CERTAIN
                    between = [(calls[0], True) if len(calls) == 1 else (program.function(calls[0] - 1).start, False)]
                if link >= Link.POSSIBLE:
                    registers = self._callers_registers(lowest + index * WORD, saved, return_address)
                    yield Guess(return_address, registers, between, link, index == 0)

    def _callers_registers(self, record: int, saved: int, return_address: int) -> bytes:
        call = return_address - self._program.instructions.alignment
        if self._program.instructions.links:
            # A record may lie anywhere in its frame, so the caller's stack pointer follows from the caller's record.
            sp = max(saved - self._program.record_offset(call), record)
        else:
            sp = record + 2 * WORD
        return self._architecture.register_set(call, sp, saved)

    def _best(self, tried: list[tuple[Guess, Trace]]) -> list[Place]:
        """Return the frames that follow from the likeliest guess that holds. Of equals, that is the innermost."""
        for guess, trace in sorted(tried, key=lambda each: (not each[0].is_expected, -each[0].link)):
            first = (guess.return_address, not self._program.ends_a_handler(guess.return_address))
            places = [first, *trace.places[1:]]
            if guess.is_sure or (self._is_whole(trace) and self._holds(places)):
                return [*guess.between, *self._while_called(places)]
        return []

    def _is_whole(self, trace: Trace) -> bool:
        if len(trace.places) >= self._deepest:
            return True
        return trace.frame_pointer == 0 and self._program.is_outermost(trace.places[-1][0] - 1)

    def _holds(self, places: list[Place]) -> bool:
        return all(
            self._program.link(outer, self._program.function(inner - inner_returns)) >= Link.POSSIBLE
            for (inner, inner_returns), (outer, returns) in pairwise(places)
            if returns
        )
