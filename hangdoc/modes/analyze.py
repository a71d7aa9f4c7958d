"""`hangdoc analyze`: tell what each path is, read it, and make one snapshot of them all."""

import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.merge import Merger
from hangdoc.diagnose.oom.shortage import with_places
from hangdoc.model.collectives import RankRecord
from hangdoc.model.diagnosis import Incident
from hangdoc.model.environment import Environment
from hangdoc.model.errors import HangdocError
from hangdoc.model.snapshot import Process, Snapshot
from hangdoc.parse import guess
from hangdoc.parse.core.core_notes import is_core
from hangdoc.parse.hangs import dump
from hangdoc.parse.hangs.log import HangLog
from hangdoc.parse.oom.log import OomLog
from hangdoc.parse.oom.log import merge as merge_events
from hangdoc.parse.stacks import read_stacks
from hangdoc.parse.stacks.paste import MAX_TEXT
from hangdoc.parse.text import notebook
from hangdoc.parse.text.log_file import name_of, read_blocks
from hangdoc.report import document, store
from hangdoc.watch.recording.file import is_recording

ALWAYS_SEARCHED = 1 << 20
"""Beyond this many bytes, only the parts of a text around something like a frame are searched for stacks."""
# Under a byte of each that is rare in logs, since one byte is found many times faster.
_LIKE_A_FRAME = {
    b'"': (b'File "', b'"frames"'),
    b"#": (b"thread #", b"#1 "),
    b"+": (b"+0x",),
    b"~": (b"File ~",),
    b"T": (b"Thread", b"Traceback"),
}
# As hangdoc writes it, perhaps in a fence below a few words; or with its keys reordered.
_REPORT = re.compile(
    rb'(?:.{0,4096}?\n)??[ \t]*(?=\{\s*"format"\s*:\s*\S{1,9},\s*"verdict")'
    rb'|\s*(?=\{(?=.*"format"\s*:).*?"processes"\s*:)',
    re.DOTALL,
)
_LINE_NUMBERS = re.compile(r" \(line \d+[^()]*\)")


def examine(paths: Sequence[str], catalogue: Catalogue) -> Incident:
    """Return the diagnosis of all these paths together, or the replay of the one recording that is given."""
    if recordings := [path for path in paths if is_recording(path)]:
        if len(paths) > 1:
            raise HangdocError(f"{recordings[0]} is a recording, which is replayed by itself; give no other path")
        from hangdoc.watch.recording.replay import replay

        return replay(recordings[0], catalogue)
    snapshot, environment, fingerprint = read(paths)
    diagnosis = diagnose(snapshot, catalogue)
    if fingerprint and diagnosis.fingerprint:  # Issues quote it, so it stays though a better signature now fits.
        diagnosis = replace(diagnosis, fingerprint=fingerprint)
    return Incident(snapshot, diagnosis, environment)


def read(paths: Sequence[str]) -> tuple[Snapshot, Environment, str]:
    """Return what the paths hold, with the fingerprint that it was saved with if it is one incident."""
    if list(paths).count("-") > 1:
        raise HangdocError("standard input can be read only once; give `-` once")
    # One at a time, since there may be thousands of ranks.
    merger, only, environments, others = Merger(), Snapshot(), list[Environment](), list[tuple[str, Snapshot]]()
    fingerprint = ""
    for path in paths:
        if isinstance(found := _read(path), Incident):
            merger.add(only := found.snapshot)
            environments.append(found.environment)
            fingerprint = found.diagnosis.fingerprint if len(paths) == 1 else ""
        else:
            others.append((name_of(path), found))
    if not environments:
        return _together(others), Environment(), ""
    snapshot = merger.snapshot() if len(environments) > 1 else only
    # Stacks from another moment would falsify a live capture's verdict.
    unused = [f"The stacks in {name} were not used; analyze it alone." for name, each in others if each.processes]
    if others:
        logs = _together(others)
        oom = tuple(merge_events([snapshot.oom, logs.oom]))
        tail = snapshot.log_tail or logs.log_tail
        snapshot = replace(snapshot, oom=oom, log_tail=tail, gaps=(*snapshot.gaps, *logs.gaps, *unused))
        snapshot = replace(snapshot, hang_lines=snapshot.hang_lines + logs.hang_lines, dumps=logs.dumps)
    users = tuple(dict.fromkeys(user for each in environments for user in each.users))
    hosts = tuple(dict.fromkeys(host for each in environments for host in each.hosts))
    return snapshot, replace(environments[0], users=users, hosts=hosts), fingerprint


def _read(path: str) -> Incident | Snapshot:
    if path != "-" and os.path.isdir(path):
        return store.load(store.only_incident(Path(path)))
    if path != "-" and os.path.basename(path) in (store.REPORT, *store.PAGES) and store.is_incident(Path(path).parent):
        return store.load(Path(path))
    if path != "-" and is_core(path):
        from hangdoc.parse.core.core_file import read_core

        return read_core(path)
    if record := _dump(path):
        return Snapshot(dumps=(record,), logs=(name_of(path),))
    gaps: list[str] = []
    blocks = read_blocks(path, gaps)
    head = next(blocks, b"")
    if head.startswith(b"\x7fELF"):
        raise HangdocError(
            f"{name_of(path)} is a program, or a core file that is compressed or piped; name the plain core"
        )
    if head.startswith(b'{"type":"Header","format":'):
        raise HangdocError(f"{name_of(path)} is an unpacked or piped recording; name the file that hangdoc saved")
    if start := _REPORT.match(head := head.removeprefix(b"\xef\xbb\xbf")):
        data = _whole(head[start.end() :], blocks, document.LARGEST)
        return document.from_json(data.partition(b"\n```")[0], name_of(path))
    if notebook.is_notebook(head):
        return _text(name_of(path), [notebook.printed_by(_whole(head, blocks, notebook.LARGEST), name_of(path))], gaps)
    return _text(name_of(path), itertools.chain([head], blocks), gaps)


def _whole(head: bytes, blocks: Iterator[bytes], largest: int) -> bytes:
    """Return all of a file, or a little more than `largest` bytes of it."""
    data = bytearray(head)
    while len(data) <= largest and (block := next(blocks, None)) is not None:
        data += block
    return bytes(data)


def _dump(path: str) -> RankRecord | None:
    """Return the flight recorder's dump that a file holds, or None if it holds something else."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                if dump.is_dump(head := file.read(256)):
                    return dump.read_dump(head + file.read(dump.LARGEST), name_of(path))
    return None


def _text(name: str, blocks: Iterable[bytes], gaps: list[str]) -> Snapshot:
    """Read a log or a paste, in one pass since it may be a pipe."""
    log, hangs, last_blocks, total = OomLog(), HangLog(), deque[bytes](maxlen=2), 0

    def through_log() -> Iterator[bytes]:
        nonlocal total
        for block in blocks:
            log.feed(block)
            hangs.feed(block)
            last_blocks.append(block)
            total += len(block)
            yield block

    kept = _both_ends(_near_frames(through_log()), gaps)
    stacks = read_stacks(kept.decode(errors="replace"))
    gaps += stacks.gaps if len(kept) == total else (_LINE_NUMBERS.sub("", gap) for gap in stacks.gaps)
    if log.dropped:
        gaps.append(f"{name} has {log.dropped} more memory events than the first and last, which are shown.")
    if log.other_shortage:
        gaps.append(f"A ResourceExhaustedError in {name} is not about memory. It says: {log.other_shortage}.")
    events, lines = guess.add_guesses(log.events(), [line for line, _ in hangs.lines()], b"".join(last_blocks))
    # A paste's last lines are frames, at times with the values of variables.
    tail = () if stacks.processes else tuple(log.tail())
    oom = with_places(events, stacks.history)
    return replace(stacks, oom=oom, logs=(name,), log_tail=tail, gaps=tuple(gaps), hang_lines=tuple(lines))


def _near_frames(blocks: Iterable[bytes]) -> Iterator[bytes]:
    skipped, follows_one, seen = b"", False, 0
    for block in blocks:
        seen += len(block)
        has_one = any(mark in block for byte, marks in _LIKE_A_FRAME.items() if byte in block for mark in marks)
        if has_one or follows_one or seen <= ALWAYS_SEARCHED:
            yield skipped + block
            skipped = b""
        else:
            skipped = b"\n" + block[-8192:]
        follows_one = has_one


def _both_ends(blocks: Iterable[bytes], gaps: list[str]) -> bytes:
    half, start, end, size, cut = MAX_TEXT // 2 - (1 << 19), bytearray(), deque[bytes](), 0, False
    for block in blocks:
        if len(start) < half:
            start += block
            continue
        end.append(block)
        size += len(block)
        while size > half:
            size, cut = size - len(end.popleft()), True
    if cut:
        gaps.append(f"The text is too long: only its first and last {MAX_TEXT >> 21} MiB were searched for stacks.")
        start += b"\n"
    return b"".join((start, *end))


def _together(named: list[tuple[str, Snapshot]]) -> Snapshot:
    if len(named) == 1:
        return named[0][1]
    whole = Snapshot()
    for name, part in named:
        part = _apart_from(whole, part)
        whole = Snapshot(
            processes=whole.processes + part.processes,
            oom=(*whole.oom, *(replace(event, source=event.source or os.path.basename(name)) for event in part.oom)),
            history=whole.history + part.history,
            logs=whole.logs + part.logs,
            log_tail=part.log_tail if part.oom or not whole.log_tail else whole.log_tail,
            gaps=(*whole.gaps, *(gap if name in gap else f"{name}: {gap}" for gap in part.gaps)),
        )
    lines = tuple(line for _, part in named for line in part.hang_lines)
    return replace(whole, hang_lines=lines, dumps=tuple(record for _, part in named for record in part.dumps))


def _apart_from(whole: Snapshot, part: Snapshot) -> Snapshot:
    """Renumber the ids that `part` shares with `whole`, since each paste numbers from 1 what it has no id for."""
    if not (part.processes or part.history):
        return part
    taken = _ids(whole)
    used = taken | _ids(part)
    free = (number for number in itertools.count(1) if number not in used)
    new: dict[int | None, int] = {number: next(free) for number in sorted(_ids(part) & taken)}

    def moved(process: Process) -> Process:
        threads = (
            replace(t, tid=new.get(t.tid, t.tid), wait=replace(t.wait, holder=new.get(t.wait.holder, t.wait.holder)))
            for t in process.threads
        )
        return replace(process, pid=new.get(process.pid, process.pid), threads=tuple(threads))

    history = (replace(e, pid=new.get(e.pid, e.pid), parent=new.get(e.parent, e.parent)) for e in part.history)
    return replace(part, processes=tuple(map(moved, part.processes)), history=tuple(history))


def _ids(snapshot: Snapshot) -> set[int]:
    tids = {thread.tid for process in snapshot.processes for thread in process.threads if thread.tid}
    return tids | {process.pid for process in snapshot.processes} | {event.pid for event in snapshot.history}
