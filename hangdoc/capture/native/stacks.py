"""The native stack of every thread: copy the stacks, unwind the copy, and name the addresses."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from hangdoc.capture.forked import run_forked
from hangdoc.capture.native import corefile, gdb, libdw, symbols
from hangdoc.capture.native.corefile import Place, Trace, Unwinding, UnwindTable
from hangdoc.capture.native.program import Program
from hangdoc.capture.native.recovery import Recovery
from hangdoc.capture.native.stack_copy import StackCopy, ThreadCopy, copy_stacks
from hangdoc.capture.tools import ToolFailed
from hangdoc.linux import access, arch, procfs, sandbox
from hangdoc.linux.memory import Memory, Unreadable, as_words
from hangdoc.model.snapshot import Frame

DEADLINE = 150.0
"""Seconds that the unwinders, one after the other, and then the naming may take."""
DEEPEST = 1000
WORDS_AT_ONCE = 100_000
THREADS_LISTED = 5
INSTALL = "reinstall hangdoc, or install gdb with Python support (`apt-get install gdb`, `dnf install gdb`)"

Unwinder = Callable[[Unwinding], dict[int, Trace]]


class NativeStack(NamedTuple):
    sp: int
    frames: tuple[Frame, ...]


class NativeStacks(NamedTuple):
    stacks: dict[int, NativeStack]
    gaps: tuple[str, ...]
    frozen: float = 0.0


class Library(NamedTuple):
    header: procfs.Mapping
    bias: int
    table: UnwindTable


def native_stacks(
    pid: int,
    stop: Collection[int] = (),
    meanwhile: Callable[[], object] | None = None,
    unwinders: Sequence[Unwinder] = (libdw.unwind, gdb.unwind),
) -> NativeStacks:
    """Return the native stacks of a process. The threads in `stop` are stopped for it, whatever they do.

    `meanwhile` is called while another process works on the copy. The first of `unwinders` that works is used.
    """
    if not arch.HOST:
        return NativeStacks({}, ("No native stacks: only x86-64 and aarch64 are supported.",))
    try:
        return _capture(pid, arch.HOST, stop, meanwhile, unwinders)
    except ToolFailed as error:
        return NativeStacks({}, (f"No native stacks: {error}.",))


def _capture(
    pid: int,
    architecture: arch.Architecture,
    stop: Collection[int],
    meanwhile: Callable[[], object] | None,
    unwinders: Sequence[Unwinder],
) -> NativeStacks:
    if (leader := procfs.stat(pid)) and leader.state == "Z":
        # Once its first thread has exited, a process's memory shows only under the id of another.
        pid = next((tid for tid in procfs.numbers(f"/proc/{pid}/task") if tid != pid), pid)
    space = procfs.AddressSpace(pid)
    if space.mappings and space.mappings[-1].end <= 1 << 32:
        raise ToolFailed("it is not a 64-bit process")
    copy = copy_stacks(pid, space, architecture, stop)
    if not (copy.threads or copy.spared):
        raise ToolFailed(access.denial(pid) if copy.refused else "it has exited")
    gaps = list(_not_copied(pid, copy))
    if not copy.threads:
        return NativeStacks({}, tuple(gaps))
    try:
        # In a forked process, because the demangler is C code and its input comes from the job.
        read = partial(_read_copy, pid, space, copy.threads, architecture, unwinders)
        found = run_forked(f"unwinding and naming the native frames of process {pid}", read, DEADLINE, meanwhile)
    except ToolFailed as error:
        return NativeStacks({}, (f"No native stacks: {error}.",), copy.frozen)
    return NativeStacks(found.stacks, (*gaps, *found.gaps), copy.frozen)


def _read_copy(
    pid: int,
    space: procfs.AddressSpace,
    threads: list[ThreadCopy],
    architecture: arch.Architecture,
    unwinders: Sequence[Unwinder],
) -> NativeStacks:
    with Memory(pid) as memory:
        program = Program(memory, space, architecture)
        libraries = _libraries(program, space, threads)
        tables = [library.table for library in libraries.values() if library.table.records]
        unwound, lost = _unwind(threads, tables, program, architecture, unwinders)
    named, gaps = _name(pid, space, libraries, {place for frames in unwound.values() for place in frames})
    if lost:
        gaps.insert(0, f"Only the innermost native frames could be found of {_listed(lost)}.")
    if deep := [tid for tid, frames in unwound.items() if len(frames) > DEEPEST]:
        gaps.insert(0, f"Only the innermost {DEEPEST:,} native frames are shown of {_listed(deep)}.")
    stacks = {
        thread.tid: NativeStack(
            as_words(thread.registers)[architecture.sp], tuple(named[place] for place in unwound[thread.tid][:DEEPEST])
        )
        for thread in threads
        if thread.tid in unwound
    }
    return NativeStacks(stacks, tuple(gaps))


def _not_copied(pid: int, copy: StackCopy) -> Iterator[str]:
    if copy.spared and sandbox.hides_calls():
        yield f"No native stack for {_listed(copy.spared)}: {sandbox.name()} hides whether a stop would break a call."
    elif copy.spared:
        yield (
            f"No native stack for {_listed(copy.spared)}, which kept running and could not be sampled; a stop might"
            " have broken a system call. Sampling needs perf_event_open."
        )
    if copy.refused:
        yield f"No native stack for {_listed(copy.refused)}: {access.denial(pid)}."
    if long := [thread.tid for thread in copy.threads if max(map(len, thread.stacks.values())) >= copy.limit]:
        yield f"Only the innermost {copy.limit >> 10:,} KiB of stack were copied of {_listed(long)}."


def _listed(tids: list[int]) -> str:
    shown = ", ".join(map(str, sorted(tids)[:THREADS_LISTED]))
    more = f" and {len(tids) - THREADS_LISTED:,} more" if len(tids) > THREADS_LISTED else ""
    return f"{'threads' if len(tids) > 1 else 'thread'} {shown}{more}"


def _unwind(
    threads: list[ThreadCopy],
    tables: list[UnwindTable],
    program: Program,
    architecture: arch.Architecture,
    unwinders: Sequence[Unwinder],
) -> tuple[dict[int, list[Place]], list[int]]:
    """Return the frames of each thread by its id, and the ids of those whose stacks could not be followed."""
    failures = []
    try:
        with corefile.libraries(tables, architecture) as libraries:
            work = Unwinding([], libraries, [table.code for table in tables], architecture, DEEPEST + 1)
            for unwind in unwinders:
                try:
                    return Recovery(program, architecture, work.deepest).unwind(threads, partial(_run, unwind, work))
                except ToolFailed as error:
                    failures.append(str(error))
    except OSError as error:
        raise ToolFailed(f"the copy of the stacks could not be written: {error.strerror}") from None
    raise ToolFailed(f"{', and '.join(failures)}; {INSTALL}")


def _run(unwind: Unwinder, work: Unwinding, threads: list[ThreadCopy]) -> dict[int, Trace]:
    return unwind(work._replace(threads=threads))


def _libraries(
    program: Program, space: procfs.AddressSpace, threads: list[ThreadCopy]
) -> dict[procfs.Mapping, Library]:
    """Return the libraries that any register or word of stack points into, by the mapping of their code."""
    code = [mapping for mapping in space.mappings if "x" in mapping.permissions and mapping.path]
    edges = [edge for mapping in code for edge in (mapping.start, mapping.end)]
    pointed_at: dict[procfs.Mapping, set[int]] = {}
    for word in _words(threads):
        if (index := bisect_right(edges, word)) % 2:
            # After a call that never returns, the return address is the first byte of the next function.
            pointed_at.setdefault(code[index // 2], set()).update((word, word - 1))
    libraries = {}
    for mapping, addresses in pointed_at.items():
        if (header := space.header_of(mapping)) and (image := program.image(mapping)):
            table = UnwindTable(range(mapping.start, mapping.end), {})
            libraries[mapping] = Library(header, image.bias, table)
            with suppress(Unreadable):
                table.records.update(image.unwind_records(addresses))
    return libraries


def _words(threads: list[ThreadCopy]) -> Iterator[int]:
    """Yield the words of all registers and stacks. Repeats are dropped batch by batch, to bound the memory used."""
    words: set[int] = set()
    for thread in threads:
        for data in (thread.registers, *thread.stacks.values()):
            words.update(as_words(data))
        if len(words) > WORDS_AT_ONCE:
            yield from words
            words.clear()
    yield from words


def _name(
    pid: int, space: procfs.AddressSpace, libraries: dict[procfs.Mapping, Library], places: set[Place]
) -> tuple[dict[Place, Frame], list[str]]:
    by_mapping: dict[procfs.Mapping | None, list[Place]] = {}
    for place in places:
        by_mapping.setdefault(space.at(place[0]), []).append(place)
    frames, gaps = {}, []
    for mapping, inside in by_mapping.items():
        library = libraries.get(mapping) if mapping else None
        bias, names = library.bias if library else 0, {}
        if library:
            try:
                names = symbols.names(pid, library.header, {pc - returns - bias for pc, returns in inside})
            except Unreadable as error:
                gaps.append(f"No names for frames in {library.header.path}: {error}.")
        for pc, returns in inside:
            name = names.get(pc - returns - bias, "??")
            frames[pc, returns] = Frame("native", name, library.header.path if library else None, offset=pc - bias)
    if any(frame.function.startswith("_Z") for frame in frames.values()) and not symbols.demangler():
        gaps.append("C++ names are not demangled: install libstdc++.")
    return frames, gaps
