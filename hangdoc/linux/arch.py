"""Everything that differs between processors: system call numbers, register sets and glibc's thread descriptor."""

import os
from array import array
from typing import NamedTuple


class Architecture(NamedTuple):
    elf_machine: int
    registers: int
    """How many 64-bit words the kernel's general register set holds."""
    pc: int
    """The index of the program counter in that set. The next four are such indices too."""
    sp: int
    frame_pointer: int
    flags: int
    syscall_number: int
    arguments: tuple[int, ...]
    """The indices of a system call's arguments."""
    perf_event_open: int
    """The number of the system call `perf_event_open`."""
    perf_registers: dict[int, int]
    """The index of each register, by the number that perf has for it."""
    breakpoint_length: int
    yields: bytes
    """The instructions with which the C library calls `sched_yield`."""
    dwarf_sp: int
    """The number by which unwind records know the stack pointer, and next those of two more registers."""
    dwarf_frame_pointer: int
    dwarf_return_address: int
    prstatus_size: int
    red_zone: int
    """Bytes below the stack pointer that a leaf function may use."""
    pthread_tid: int
    """Offset of `tid` in glibc's `struct pthread`."""
    pthread_alignment: int
    signal_frame: tuple[bytes, int] | None
    """Bytes that mark the kernel's signal frame, and the offset from them to the interrupted stack pointer."""
    signs_return_addresses: bool
    """Whether the bits above a return address may hold a signature."""
    syscalls: dict[int, str]
    """Names by number. Variants of a call that take their first arguments alike share a name."""

    def register_set(self, pc: int, sp: int, frame_pointer: int) -> bytes:
        """Return a general register set in which all other registers are zero."""
        registers = array("Q", [0] * self.registers)
        registers[self.pc], registers[self.sp], registers[self.frame_pointer] = pc, sp, frame_pointer
        return registers.tobytes()


X86_64 = Architecture(
    elf_machine=62,
    registers=27,
    pc=16,
    sp=19,
    frame_pointer=4,
    flags=18,
    syscall_number=15,
    arguments=(14, 13, 12, 7, 9, 8),
    perf_event_open=298,
    perf_registers={
        **dict(enumerate((10, 5, 11, 12, 13, 14, 4, 19, 16, 18))),  # ax, bx, cx, dx, si, di, bp, sp, ip and the flags
        **dict(enumerate((9, 8, 7, 6, 3, 2, 1, 0), start=16)),  # r8 to r15
    },
    breakpoint_length=8,
    yields=bytes.fromhex("b818000000 0f05"),  # mov eax, 24; syscall
    dwarf_sp=7,
    dwarf_frame_pointer=6,
    dwarf_return_address=16,
    prstatus_size=336,
    red_zone=128,
    pthread_tid=0x2D0,
    pthread_alignment=64,
    signal_frame=(b"\x33\0\0\0\0\0\x2b\0", -24),  # sigcontext's cs, gs, fs and ss, after rsp, rip and eflags
    signs_return_addresses=False,
    syscalls={
        **dict.fromkeys((0, 19, 43, 45, 47, 288, 299), "read"),
        **dict.fromkeys((1, 20, 40, 42, 44, 46, 307), "write"),
        **dict.fromkeys((257, 437), "openat"),
        **dict.fromkeys((23, 270), "select"),
        **dict.fromkeys((34, 130), "pause"),
        **dict.fromkeys((35, 230), "sleep"),
        **dict.fromkeys((232, 281), "epoll_wait"),
        2: "open",
        7: "poll",
        61: "wait4",
        72: "fcntl",
        73: "flock",
        128: "sigwait",
        202: "futex",
        219: "restart_syscall",
        247: "waitid",
        271: "ppoll",
        441: "epoll_pwait2",
    },
)

AARCH64 = Architecture(
    elf_machine=183,
    registers=34,
    pc=32,
    sp=31,
    frame_pointer=29,
    flags=33,
    syscall_number=8,
    arguments=(0, 1, 2, 3, 4, 5),
    perf_event_open=241,
    perf_registers={number: number for number in range(33)},
    breakpoint_length=4,
    yields=bytes.fromhex("880f80d2 010000d4"),  # mov x8, 124; svc 0
    dwarf_sp=31,
    dwarf_frame_pointer=29,
    dwarf_return_address=30,
    prstatus_size=392,
    red_zone=0,
    pthread_tid=0xD0,
    pthread_alignment=16,
    signal_frame=None,
    signs_return_addresses=True,
    syscalls={
        **dict.fromkeys((63, 65, 202, 207, 212, 242, 243), "read"),
        **dict.fromkeys((64, 66, 71, 203, 206, 211, 269), "write"),
        **dict.fromkeys((56, 437), "openat"),
        **dict.fromkeys((101, 115), "sleep"),
        22: "epoll_wait",
        25: "fcntl",
        32: "flock",
        72: "select",
        73: "ppoll",
        95: "waitid",
        98: "futex",
        128: "restart_syscall",
        133: "pause",
        137: "sigwait",
        260: "wait4",
        441: "epoll_pwait2",
    },
)

HOST = {"x86_64": X86_64, "aarch64": AARCH64}.get(os.uname().machine)
"""This machine's architecture. None on any other processor, where every wait is unknown and no native stack is read."""
