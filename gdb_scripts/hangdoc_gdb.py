"""Grouped stacks, mutex holders and deadlocks in plain gdb. It needs nothing but gdb's own Python, 3.6 or later.

    (gdb) source hangdoc_gdb.py
    (gdb) hangdoc-stacks [FILE]
    (gdb) hangdoc-locks

The output holds no argument and no local variable, and `hangdoc analyze` reads it.
"""

import collections
import contextlib
import os
import struct

import gdb

DEEPEST = 1000

Abi = collections.namedtuple("Abi", "futex number arguments")
ABIS = {
    "i386:x86-64": Abi(202, "orig_rax", ("rdi", "rsi", "rdx")),
    "aarch64": Abi(98, "x8", ("x0", "x1", "x2")),
}
FUTEX_WAITS, FUTEX_PRIVATE, FUTEX_FLAGS = (0, 9), 0x80, 0x180
MUTEX = struct.Struct("<iIiIi")  # glibc's pthread_mutex_t: lock, count, owner, users, kind
CONTENDED = 2
PLAIN_KINDS = (0, 1, 2, 3, 0x200, 0x201, 0x202, 0x203)
LARGEST_TID = 1 << 22

Wait = collections.namedtuple("Wait", "mutex holder gone")  # `mutex` is None for a join.
Thread = collections.namedtuple("Thread", "number tid name wait stack")


def printable(text: str) -> str:
    """Replace unprintable characters, so that a thread's name cannot drive the terminal or forge a line of the dump."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def tid_of(thread: gdb.InferiorThread) -> int:
    return thread.ptid[1] or thread.ptid[0]


def inner_tid(pid: int, tid: int) -> int:
    """Return a thread's id in the process's own PID namespace, which is how a mutex records its owner."""
    with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/task/{tid}/status", "rb") as status:
        fields = dict(line.split(b":", 1) for line in status)
        # The ids in a core or on a remote target may be in use here by something else.
        if int(fields.get(b"TracerPid", b"0")) == os.getpid() and b"NSpid" in fields:
            return int(fields[b"NSpid"].split()[-1])
    return tid


def current_wait(tids: "dict[int, int]") -> "Wait | None":
    """Return the mutex or the join that the selected thread waits for; None unless every field is as expected.

    It reads the registers of the futex call, which need no debug information.
    """
    try:
        frame = gdb.newest_frame()
        abi = ABIS.get(frame.architecture().name())
        if not abi or int(frame.read_register(abi.number)) != abi.futex:
            return None
        address, operation, expected = (int(frame.read_register(name)) for name in abi.arguments)
        address, expected = address % (1 << 64), expected % (1 << 32)
        if operation & 0xFFFFFFFF & ~FUTEX_FLAGS not in FUTEX_WAITS:
            return None
        lock, count, owner, users, kind = MUTEX.unpack(bytes(gdb.selected_inferior().read_memory(address, MUTEX.size)))
    except (gdb.error, ValueError):
        return None
    if not operation & FUTEX_PRIVATE and lock == expected > CONTENDED and lock in tids:
        return Wait(None, tids[lock], False)
    if address % 8 or not lock == expected == CONTENDED or kind not in PLAIN_KINDS:
        return None
    if not (0 < owner <= LARGEST_TID and 0 < users <= len(tids) + 1 and (count == 0 or kind & 3)):
        return None
    return Wait(address, tids.get(owner, owner), owner not in tids)


def frame_line(number: int, frame: gdb.Frame) -> str:
    if frame.type() == gdb.SIGTRAMP_FRAME:
        return f"#{number:<2} <signal handler called>"
    line = f"#{number:<2} 0x{int(frame.pc()):016x} in {frame.name() or '??'} ()"
    library, source = gdb.solib_name(frame.pc()), frame.find_sal()
    if library:
        line += f" from {library}"
    elif source.symtab:
        line += f" at {source.symtab.filename}:{source.line}"
    return printable(line)


def current_stack() -> "tuple[str, ...]":
    lines: "list[str]" = []  # noqa: UP037 - Python 3.6 cannot subscript `list`
    try:
        frame: "gdb.Frame | None" = gdb.newest_frame()  # noqa: UP037
        while frame is not None and len(lines) < DEEPEST:
            lines.append(frame_line(len(lines), frame))
            frame = frame.older()
        if frame is not None:
            lines.append("(More stack frames follow...)")
    except gdb.error as error:
        lines.append(printable(f"Backtrace stopped: {error}"))
    return tuple(lines + python_stack())


def python_stack() -> "list[str]":
    """What CPython's own gdb extension shows, where that is loaded, without its source lines."""
    try:
        lines = gdb.execute("py-bt", to_string=True).splitlines()
    except gdb.error:
        return []
    frames = [printable(line) for line in lines if line.startswith(('  File "', "  Waiting for the GIL"))]
    return ["Traceback (most recent call first):", *frames] if frames else []


def survey(with_stacks: bool) -> "list[Thread]":
    inferior = gdb.selected_inferior()
    threads = sorted(inferior.threads(), key=lambda thread: (tid_of(thread) != inferior.pid, tid_of(thread)))
    if not threads:
        raise gdb.GdbError("No process. Attach to one, or open a core file.")
    if any(thread.is_running() for thread in threads):
        raise gdb.GdbError("The process is running. Stop it with `interrupt -a`.")
    tids = {inner_tid(inferior.pid, tid_of(thread)): tid_of(thread) for thread in threads}
    selected, selected_frame = gdb.selected_thread(), gdb.selected_frame()
    found = []
    try:
        for thread in threads:
            thread.switch()
            name = printable(thread.name or "").replace('"', "'")
            stack = current_stack() if with_stacks else ()
            found.append(Thread(thread.num, tid_of(thread), name, current_wait(tids), stack))
    finally:
        selected.switch()
        selected_frame.select()
    return found


def wait_line(wait: Wait) -> str:
    if wait.mutex is None:
        return f"Waits to join LWP {wait.holder}"
    return f"Waits for mutex {wait.mutex:#x}, held by LWP {wait.holder}" + (", which is gone" if wait.gone else "")


def cycles(threads: "list[Thread]") -> "list[list[int]]":
    holders = {thread.tid: thread.wait.holder for thread in threads if thread.wait and not thread.wait.gone}
    found = []
    for tid in sorted(holders):
        path = []
        while tid in holders:
            path.append(tid)
            tid = holders.pop(tid)
        if tid in path:
            found.append(path[path.index(tid) :])
    return found


def cycle_lines(threads: "list[Thread]") -> "list[str]":
    rings = [[f"LWP {tid}" for tid in [*ring, ring[0]]] for ring in cycles(threads)]
    return [f"Deadlock: {ring[0]} waits for {', which waits for '.join(ring[1:])}." for ring in rings] or [
        "No ring of mutexes and joins was found. Other locks record no holder."
    ]


def group_lines(group: "list[Thread]") -> "list[str]":
    first = group[0]
    lines = [f"Thread {first.number} (LWP {first.tid})" + (f' "{first.name}":' if first.name else ":")]
    lines += [wait_line(first.wait)] if first.wait else []
    lines += first.stack
    others = [str(thread.tid) for thread in group[1:]]
    lines += ["Same stack in LWP " + ", ".join(others[at : at + 10]) for at in range(0, len(others), 10)]
    return [*lines, ""]


def stacks_report() -> "list[str]":
    threads = survey(with_stacks=True)
    groups: "dict[object, list[Thread]]" = collections.OrderedDict()  # noqa: UP037
    for thread in threads:
        groups.setdefault((thread.name, thread.wait, thread.stack), []).append(thread)
    lines = [f"hangdoc-stacks of process {gdb.selected_inferior().pid}: {len(threads)} threads", ""]
    return lines + [line for group in groups.values() for line in group_lines(group)] + cycle_lines(threads)


class Stacks(gdb.Command):
    """Print each distinct stack once, with the holders of mutexes and any deadlock.
    Usage: hangdoc-stacks [FILE]
    With FILE, write there instead."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        paths = gdb.string_to_argv(argument)
        if len(paths) > 1:
            raise gdb.GdbError("Usage: hangdoc-stacks [FILE]")
        text = "\n".join(stacks_report()) + "\n"
        if not paths:
            gdb.write(text.encode("ascii", "backslashreplace").decode())
            return
        try:
            with open(os.path.expanduser(paths[0]), "w", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise gdb.GdbError(f"Cannot write {paths[0]}: {error.strerror}.") from None


class Locks(gdb.Command):
    """Print which threads wait for a mutex or a join, for whom, and any deadlock.
    Usage: hangdoc-locks"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        threads = survey(with_stacks=False)
        waits = [f"LWP {thread.tid}: {wait_line(thread.wait)}" for thread in threads if thread.wait]
        gdb.write("\n".join(waits + cycle_lines(threads)) + "\n")


Stacks("hangdoc-stacks", gdb.COMMAND_STACK, gdb.COMPLETE_FILENAME)
Locks("hangdoc-locks", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)
