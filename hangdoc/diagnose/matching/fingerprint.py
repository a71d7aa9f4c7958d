"""Name a failure by what stays the same from run to run: no ids, counts, folders, line numbers or addresses."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from msgspec.structs import replace

from hangdoc.diagnose.matching.matcher import Match
from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.threads.labels import bare_name
from hangdoc.diagnose.threads.stacks import Stack, culprit, users_frames
from hangdoc.formats.patterns import built_in, compiled
from hangdoc.libraries.known import libraries
from hangdoc.libraries.schema import Tracker
from hangdoc.model.diagnosis import Diagnosis
from hangdoc.model.snapshot import Frame, Snapshot

MOST_SEARCHED = 100
"""How many distinct stacks are searched for names by which others would have reported the hang."""
MOST_KEY_FRAMES = 3
_GENERATED = re.compile(r"__autograph_generated|^tmp\w{6,8}\.py$|^\d+\.py$|^<(ipython|python)-input|^Cell In|^Input In")
_SEARCHABLE = re.compile(r"(?!__\w+__$)(?=.*(?:_|::|[a-z][A-Z]))[\w:~]{6,80}")


def of_hang(diagnosis: Diagnosis, match: Match | None, ring: list[Node], awaited: list[Node]) -> Diagnosis:
    """Return the diagnosis with a hang's fingerprint, frames to search for, and issue tracker.

    They come from the signature and the threads that it names; without one, from the threads that the job waits for.
    """
    conditions = match.signature.threads if match else ()
    named = [node for c in conditions if match and not c.optional for node in match.threads[c.name]]
    blamed = [node for name in match.signature.blame for node in match.threads.get(name, ())] if match else []
    nodes = [*named, *blamed, *ring] if match else [*awaited, *ring]
    stacks = list(dict.fromkeys(node.stack for node in nodes))
    # Native frames need gdb and symbols, which not every machine has. So they count only where no
    # signature matched, or the threads have no Python frames.
    marks = {mark for stack in stacks if (mark := _python_mark(stack))}
    if not (marks and match):
        marks |= {_native_mark(stack) for stack in stacks}
    patterns = [text for c in conditions for part, text in c.patterns() if part in ("frames", "at")]
    names = _searchable_names(stacks[:MOST_SEARCHED], patterns, limited=bool(match and match.limited))
    return replace(
        diagnosis,
        fingerprint=_digest([match.signature.id if match else "unexplained", *sorted(marks)]),
        key_frames=tuple(dict.fromkeys(filter(_SEARCHABLE.fullmatch, names)))[:MOST_KEY_FRAMES],
        tracker=next(_trackers(stacks[:MOST_SEARCHED]), ""),
    )


def of_shortage(diagnosis: Diagnosis, snapshot: Snapshot) -> Diagnosis:
    """Return the diagnosis with a memory failure's fingerprint, words to search for, and issue tracker.

    Sizes are left out, because they vary with the machine and the batch.
    """
    event = next((event for event in reversed(snapshot.oom) if event.is_failure), None)
    if not event or not diagnosis.findings:
        return diagnosis
    op = (event.op or "").rpartition("/")[2].rstrip("_0123456789")
    places = {_mark(frame) for e in snapshot.history if e.out_of_memory for frame in users_frames(e.frames)[:1]}
    repositories = {each.logged_as: each.repository for each in _known_trackers()}
    return replace(
        diagnosis,
        fingerprint=_digest([diagnosis.findings[0].id, op, *sorted(places)]),
        key_frames=("OOM", op) if op.isalnum() else (),
        tracker=repositories.get(event.library or "", ""),
    )


def _digest(parts: list[str]) -> str:
    import hashlib  # OpenSSL would add 4 MiB to the watcher of a healthy job.

    return "hd" + hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:10]


def _mark(frame: Frame) -> str:
    file = os.path.basename(frame.file or "")
    return f"{'' if _GENERATED.search(file) else file}:{culprit(0, frame).function}"


def _python_mark(stack: Stack) -> str:
    return " ".join(_mark(frame) for frame in (*stack.users[:1], stack.python_site, stack.called) if frame)


def _native_mark(stack: Stack) -> str:
    native = (stack.frames[index] for index in stack.telling if stack.frames[index].kind == "native")
    named = (frame for frame in native if frame.function != "??" and not words.WRAPPERS.search(frame.function))
    return next((words.short_name(frame.function) for frame in named), "")


def _searchable_names(stacks: list[Stack], patterns: list[str], limited: bool) -> Iterator[str]:
    """Yield function names to search for, but never the user's own, which mean nothing to others and may be private."""

    def name(frame: Frame) -> str:
        if frame.kind == "python":
            return "" if users_frames([frame]) else bare_name(frame)
        return "" if words.WRAPPERS.search(frame.function) else words.short_name(frame.function)

    for pattern in patterns:
        frames = (
            f
            for stack in stacks
            for f, text in zip(stack.frames, stack.labels, strict=True)
            if _has(pattern, text, limited)
        )
        yield from [name(frame) for frame in frames][:1]
    for stack in stacks:
        sites = [(stack.frames[index], stack.labels[index]) for index in stack.telling]
        yield from (name(f) for f, text in sites if text in stack.sites and (f.kind == "python" or _tracker_of(text)))


def _has(pattern: str, label: str, limited: bool) -> bool:
    if not limited:
        return bool(built_in(pattern).search(label))
    try:
        return bool(compiled(pattern).search(label, timeout=0.01))
    except TimeoutError:
        return False


def _trackers(stacks: Iterable[Stack]) -> Iterator[str]:
    return filter(None, map(_tracker_of, dict.fromkeys(label for stack in stacks for label in stack.labels)))


@lru_cache(maxsize=1024)
def _tracker_of(label: str) -> str:
    return next((each.repository for each in _known_trackers() if built_in(each.frames).search(label)), "")


@cache
def _known_trackers() -> list[Tracker]:
    return sorted((library.tracker for library in libraries() if library.tracker), key=lambda each: -each.priority)
