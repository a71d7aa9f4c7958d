"""The machine code of a process: where its functions lie, and whether a call can have led to one."""

from contextlib import suppress
from enum import IntEnum
from functools import cache

from hangdoc.capture.native.instructions import INDIRECT, LONGEST_CALL, LONGEST_STUB, instructions_of
from hangdoc.linux import elf, procfs
from hangdoc.linux.arch import Architecture
from hangdoc.linux.memory import Memory, Unreadable

CFA_UNDEFINED = 7
LONGEST_FUNCTION = 256 << 10
MOST_JUMPED_TO = 32
"""How many functions are followed from a call, through the jumps with which each may end."""


class Link(IntEnum):
    """What the instruction before a return address says of the function that is to return there."""

    NO_CALL = 0
    OTHER_FUNCTION = 1
    POSSIBLE = 2
    CERTAIN = 3


class Program:
    def __init__(self, memory: Memory, space: procfs.AddressSpace, architecture: Architecture) -> None:
        self._memory, self._space = memory, space
        self.instructions = instructions_of(architecture)
        self._no_caller = bytes([CFA_UNDEFINED, architecture.dwarf_return_address])
        self.image, self.function = cache(self._image), cache(self._function)
        self.targets, self.link = cache(self._targets), cache(self._link)
        self.record_offset, self.callers_between = cache(self._record_offset), cache(self._callers_between)
        self._jumps_out = cache(self._read_jumps_out)

    def _image(self, mapping: procfs.Mapping) -> elf.Image | None:
        with suppress(Unreadable):
            if mapping.path and (header := self._space.header_of(mapping)):
                return elf.Image(self._memory, header.start)
        return None

    def _code_at(self, address: int) -> procfs.Mapping | None:
        mapping = self._space.at(address)
        return mapping if mapping and "x" in mapping.permissions else None

    def _function(self, address: int) -> range:
        """Return the extent of the function at this address, which is empty if it has no unwind record."""
        with suppress(Unreadable):
            if (mapping := self._code_at(address)) and (image := self.image(mapping)):
                return image.function_at(address)
        return range(0)

    def is_outermost(self, address: int) -> bool:
        """Return whether the unwind record for this address says that its function has no caller."""
        with suppress(Unreadable):
            if (mapping := self._code_at(address)) and (image := self.image(mapping)):
                return any(self._no_caller in record for record in image.unwind_records({address}).values())
        return False

    def _targets(self, return_address: int) -> list[int]:
        """Return what the call before this address may have called. It is empty if there is no such call."""
        if return_address % self.instructions.alignment or not (mapping := self._code_at(return_address - 1)):
            return []
        if self.ends_a_handler(return_address):
            return [INDIRECT]
        start = max(return_address - LONGEST_CALL, mapping.start)
        targets = self.instructions.calls_ending(self._memory.some(start, return_address - start), start)
        return [target for target in targets if target == INDIRECT or self._code_at(target)]

    def ends_a_handler(self, return_address: int) -> bool:
        code = self.instructions.signal_return
        return self._memory.some(return_address, len(code)) == code

    def _link(self, return_address: int, callee: range) -> Link:
        return max((self._leads(target, callee) for target in self.targets(return_address)), default=Link.NO_CALL)

    def _leads(self, target: int, callee: range) -> Link:
        if target == INDIRECT:
            return Link.POSSIBLE
        if self._past_stub(target) in callee:
            return Link.CERTAIN
        reached = self._reached(target)
        if callee and callee in reached:
            return Link.CERTAIN
        return Link.POSSIBLE if range(0) in reached else Link.OTHER_FUNCTION

    def _reached(self, target: int) -> list[range]:
        """Return the functions that a call may end up in without another call. An empty one stands for any."""
        reached = [self.function(self._past_stub(target))]
        for function in reached:
            if len(reached) > MOST_JUMPED_TO:
                return [*reached, range(0)]
            reached += [other for other in self._jumps_out(function) if other not in reached]
        return reached

    def _read_jumps_out(self, function: range) -> list[range]:
        jumps = {target for target in self.instructions.jumps(*self._body(function)) if target not in function}
        targets = (self._past_stub(target) for target in sorted(jumps) if target == INDIRECT or self._code_at(target))
        return list(dict.fromkeys(self.function(target) for target in targets))

    def _past_stub(self, target: int) -> int:
        with suppress(Unreadable):
            if slot := self.instructions.stub_slot(self._memory.some(target, LONGEST_STUB), target):
                return self._memory.word(slot)
        return target

    def _body(self, function: range) -> tuple[bytes, int]:
        return self._memory.some(function.start, min(len(function), LONGEST_FUNCTION)), function.start

    def _record_offset(self, address: int) -> int:
        """Return the least distance from the stack pointer to the frame record, for a thread at this address."""
        function = self.function(address)
        return self.instructions.record_offset(self._body(function)[0][: address + 1 - function.start])

    def _callers_between(self, return_address: int, leaf: range) -> list[int]:
        """Return where each call of `leaf` returns to, in the function that the call before this address entered."""
        for target in self.targets(return_address):
            for function in self._reached(target) if target != INDIRECT else ():
                calls = self.instructions.calls(*self._body(function))
                if found := [after for after, called in calls if self._leads(called, leaf) == Link.CERTAIN]:
                    return found
        return []
