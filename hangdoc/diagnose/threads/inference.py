"""Fill in what a paste or a core only implies, so that roles and signatures written for live captures apply."""

import re
import sys
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from hangdoc.diagnose.threads.roles import knowledge
from hangdoc.diagnose.threads.rules import Traits, meets
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.formats.patterns import built_in
from hangdoc.formats.yaml_file import load_own
from hangdoc.libraries.known import libraries
from hangdoc.libraries.schema import Pattern, Rule
from hangdoc.model.snapshot import Channel, ChannelKind, Frame, Snapshot, Thread, Wait, WaitKind

LIBRARIES = "/lib/python3/"
_IS_LIBRARY = re.compile(r"\.(so|dylib)\b|^\[|/python[\d.]*$")
_WINDOWS_STANDARD = re.compile(r"/lib/(?!python|site-packages)", re.IGNORECASE)
_SCHEDULER = re.compile(r"_*(switch_to|schedule|preempt_schedule)")


class WaitRule(Rule, frozen=True, kw_only=True):
    FRAME_FIELDS = (*Rule.FRAME_FIELDS, "inside", "innermost")
    kind: WaitKind
    channel: ChannelKind | None = None
    inside: Pattern | None = None
    """A pattern for any frame of the wait itself."""
    innermost: Pattern | None = None
    """A pattern for the last thing that the thread called."""


@cache
def _wait_rules() -> tuple[WaitRule, ...]:
    return load_own(Path(__file__).with_suffix(".yaml"), tuple[WaitRule, ...])


@cache
def _packages() -> set[str]:
    return {package for library in libraries() for package in library.packages}


@cache
def _binaries() -> dict[str, str]:
    return {name: pattern for library in libraries() for name, pattern in library.binaries.items()}


def completed(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with frames spelled as in a live capture, and unknown waits inferred from the frames."""
    given = {thread.frames for process in snapshot.processes for thread in process.threads}
    spelled = {frame: _as_if_live(frame) for frame in {frame for frames in given for frame in frames}}
    frames_of = {frames: tuple(spelled[frame] for frame in frames) for frames in given}
    stacks = Stacks(frames_of.values(), knowledge().plumbing)
    waits = {stack.frames: _wait(stack, stacks) for stack in set(stacks.each)}

    def complete(thread: Thread) -> Thread:
        frames = frames_of[thread.frames]
        # A source line, or having the GIL, says less than the frames of a known wait.
        is_guess = thread.wait.kind in ("unknown", "running") or thread.wait == Wait("lock")
        wait = waits[frames] if is_guess and waits[frames].kind != "unknown" else thread.wait
        if wait.kind == "disk" and not wait.detail:
            wait = replace(wait, detail=next((f.function for f in frames if not _SCHEDULER.match(f.function)), ""))
        return replace(thread, frames=frames, wait=wait)

    return replace(
        snapshot,
        processes=tuple(replace(p, threads=tuple(map(complete, p.threads))) for p in snapshot.processes),
        history=tuple(replace(event, frames=tuple(map(_as_if_live, event.frames))) for event in snapshot.history),
    )


def _as_if_live(frame: Frame) -> Frame:
    file = frame.file or ""
    if frame.kind == "python":
        if "\\" in file:
            file = _WINDOWS_STANDARD.sub(LIBRARIES, file.replace("\\", "/"))
        top = file.partition("/")[0].removesuffix(".py")
        if top in sys.stdlib_module_names or top in ("site-packages", "dist-packages"):
            file = LIBRARIES + file
        elif top in _packages():
            file = f"{LIBRARIES}site-packages/{file}"
        return replace(frame, file=file or None)
    if not _IS_LIBRARY.search(file):
        text = f"{file}!{frame.function}"
        file = next((name for name, pattern in _binaries().items() if built_in(pattern).search(text)), file)
    # Patterns for C++ may end in the parenthesis that a demangler writes.
    function = frame.function
    if "::" in function and not function.endswith(")"):
        function += "()"
    return replace(frame, function=function, file=file or None)


def _wait(stack: Stack, stacks: Stacks) -> Wait:
    for rule in _wait_rules():
        if meets(rule, Traits(stack), stacks):
            channels = (Channel(rule.channel, outside=True),) if rule.channel else ()
            # A paste does not show who holds the other end, so assume that something outside the job may.
            return Wait(rule.kind, channels=channels, outside=rule.kind in ("poll", "read", "write", "file-lock"))
    return Wait("unknown")
