"""Recognise the few machine instructions that tell how one function came to be called by another.

Every `address` is that of the first byte of the `code` beside it.
"""

import re
import struct
from collections.abc import Iterator
from typing import Protocol

from hangdoc.linux import arch

INDIRECT = -1
"""The target of a call or a jump that goes through a register or through memory."""
LONGEST_CALL = 8
LONGEST_STUB = 16


class Instructions(Protocol):
    alignment: int
    links: bool
    """Whether a call leaves its return address in a register, so that a leaf function's is not on the stack."""
    signal_return: bytes
    """The code that a signal handler returns to, though it never called the handler."""

    def calls_ending(self, code: bytes, address: int) -> list[int]:
        """Return the target of each call that the last bytes of this code could be."""

    def calls(self, code: bytes, address: int) -> Iterator[tuple[int, int]]:
        """Yield the return address and the target of each direct call. Only a processor that `links` needs them."""

    def jumps(self, code: bytes, address: int) -> list[int]:
        """Return the target of every jump, and perhaps more; or only INDIRECT, if that may be among them."""

    def stub_slot(self, code: bytes, address: int) -> int | None:
        """If this is a stub for calling into another library, return where the function's address is kept."""

    def record_offset(self, code: bytes) -> int:
        """Return the least distance from a function's stack pointer to its frame record, given its code so far."""


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


class X86:
    alignment, links = 1, False
    signal_return = bytes.fromhex("48c7c00f000000 0f05")  # mov rax, 15; syscall
    # The opcode and each form of its operand: a register, or memory with an index byte and a displacement or without.
    INDIRECT_CALL = re.compile(
        rb"\xff(?:[\xd0-\xd7\x10-\x13\x16\x17]|[\x14\x50-\x53\x55-\x57].|\x54..|[\x15\x90-\x93\x95-\x97].{4}"
        rb"|[\x14\x94].{5})\Z",
        re.DOTALL,
    )
    JUMP = re.compile(rb"(?=(?:\xe9|\x0f[\x80-\x8f])(.{4})|[\xeb\x70-\x7f](.))", re.DOTALL)
    INDIRECT_JUMP = re.compile(rb"\xff[\x20-\x27\x60-\x67\xa0-\xa7\xe0-\xe7]")
    STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(.{4})", re.DOTALL)
    SETS_FRAME_POINTER = b"\x48\x89\xe5"
    PROLOGUE = re.compile(
        rb"(?P<push>\x41?[\x50-\x57])|\x48\x83\xec(?P<small>.)|\x48\x81\xec(?P<large>.{4})|\x48\x83\xc4(?P<added>\x80)"
        # What compilers put among those: moves between registers, and loads of constants and of addresses.
        rb"|[\x40-\x4f]?[\x89\x8b\x31\x63][\xc0-\xff]|\x41?[\xb8-\xbf].{4}|[\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d].{4}",
        re.DOTALL,
    )

    def calls_ending(self, code: bytes, address: int) -> list[int]:
        targets = [address + len(code) + _number(code[-4:])] if code[-5:-4] == b"\xe8" else []
        return [*targets, INDIRECT] if self.INDIRECT_CALL.search(code) else targets

    def calls(self, code: bytes, address: int) -> Iterator[tuple[int, int]]:
        return iter(())

    def jumps(self, code: bytes, address: int) -> list[int]:
        if self.INDIRECT_JUMP.search(code):
            return [INDIRECT]
        operands = (jump.span(jump.lastindex or 0) for jump in self.JUMP.finditer(code))
        return [address + end + _number(code[start:end]) for start, end in operands]

    def stub_slot(self, code: bytes, address: int) -> int | None:
        stub = self.STUB.match(code)
        return address + stub.end() + _number(stub[1]) if stub else None

    def record_offset(self, code: bytes) -> int:
        offset, (_, _, code) = 0, code.partition(self.SETS_FRAME_POINTER)
        at = 0
        while step := self.PROLOGUE.match(code, at):
            at = step.end()
            if step.lastgroup:
                offset += 8 if step.lastgroup == "push" else abs(_number(step[step.lastgroup]))
        return offset


def _field(word: int, lowest: int, bits: int) -> int:
    """Return a signed field of an instruction."""
    value = word >> lowest & (1 << bits) - 1
    return value - (value >> bits - 1 << bits)


def _words(code: bytes, address: int) -> Iterator[tuple[int, int]]:
    for index, (word,) in enumerate(struct.iter_unpack("<I", code[: len(code) & -4])):
        yield address + 4 * index, word


class Arm:
    alignment, links = 4, True
    signal_return = bytes.fromhex("681180d2 010000d4")  # mov x8, 139; svc 0
    # Each is a mask and what the masked bits must be. BLR and BR include the forms that check a signature.
    BL, B = (0xFC00_0000, 0x9400_0000), (0xFC00_0000, 0x1400_0000)
    BLR, BR = (0xFEFF_F000, 0xD63F_0000), (0xFEFF_F000, 0xD61F_0000)
    B_COND, CBZ, TBZ = (0xFF00_0000, 0x5400_0000), (0x7E00_0000, 0x3400_0000), (0x7E00_0000, 0x3600_0000)
    ADRP_X16, LDR_X17 = (0x9F00_001F, 0x9000_0010), (0xFFC0_03FF, 0xF940_0211)
    ADD_X29_SP = (0xFFC0_03FF, 0x9100_03FD)
    BTI_C = struct.pack("<I", 0xD503_245F)

    @staticmethod
    def _is(word: int, kind: tuple[int, int]) -> bool:
        return word & kind[0] == kind[1]

    def calls_ending(self, code: bytes, address: int) -> list[int]:
        at = address + len(code) - 4
        if self._is(int.from_bytes(code[-4:], "little"), self.BLR):
            return [INDIRECT]
        return [target for _, target in self.calls(code[-4:], at)]

    def calls(self, code: bytes, address: int) -> Iterator[tuple[int, int]]:
        for at, word in _words(code, address):
            if self._is(word, self.BL):
                yield at + 4, at + 4 * _field(word, 0, 26)

    def jumps(self, code: bytes, address: int) -> list[int]:
        targets = []
        for at, word in _words(code, address):
            if self._is(word, self.B):
                targets.append(at + 4 * _field(word, 0, 26))
            elif self._is(word, self.B_COND) or self._is(word, self.CBZ):
                targets.append(at + 4 * _field(word, 5, 19))
            elif self._is(word, self.TBZ):
                targets.append(at + 4 * _field(word, 5, 14))
            elif self._is(word, self.BR):
                return [INDIRECT]
        return targets

    def stub_slot(self, code: bytes, address: int) -> int | None:
        skipped = 4 if code.startswith(self.BTI_C) else 0
        match list(_words(code[skipped : skipped + 8], address + skipped)):
            case [(at, page), (_, load)] if self._is(page, self.ADRP_X16) and self._is(load, self.LDR_X17):
                pages = _field(page, 5, 19) << 2 | page >> 29 & 3
                return (at & -4096) + 4096 * pages + 8 * (load >> 10 & 0xFFF)
        return None

    def record_offset(self, code: bytes) -> int:
        return next((word >> 10 & 0xFFF for _, word in _words(code, 0) if self._is(word, self.ADD_X29_SP)), 0)


def instructions_of(architecture: arch.Architecture) -> Instructions:
    return Arm() if architecture.elf_machine == arch.AARCH64.elf_machine else X86()
