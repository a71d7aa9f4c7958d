"""Fill in what a paste or a core only implies, so that roles and signatures written for live captures apply."""

import re
import sys
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hangdoc.diagnose.threads.roles import knowledge
from hangdoc.diagnose.threads.stacks import Stack, Stacks
from hangdoc.formats.patterns import built_in
from hangdoc.formats.yaml_file import load_own
from hangdoc.model.snapshot import Channel, ChannelKind, Frame, Snapshot, Thread, Wait, WaitKind

KERNEL = "[kernel]"
LIBRARIES = "/lib/python3/"
_IS_LIBRARY = re.compile(r"\.(so|dylib)\b|^\[|/python[\d.]*$")
_WINDOWS_STANDARD = re.compile(r"/lib/(?!python|site-packages)", re.IGNORECASE)
_SCHEDULER = re.compile(r"_*(switch_to|schedule|preempt_schedule)")


class WaitRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    wait: WaitKind
    frames: str
    channel: ChannelKind | None = None
    innermost: bool = False


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    libraries: dict[str, str]
    packages: frozenset[str]
    waits: tuple[WaitRule, ...]


@cache
def rules() -> Rules:
    return msgspec.convert(load_own(Path(__file__).with_name("inference.yaml")), Rules)


def completed(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with frames spelled as in a live capture, and unknown waits inferred from the frames."""
    given = {thread.frames for process in snapshot.processes for thread in process.threads}
    spelled = {frame: _as_if_live(frame) for frame in {frame for frames in given for frame in frames}}
    frames_of = {frames: tuple(spelled[frame] for frame in frames) for frames in given}
    stacks = Stacks(frames_of.values(), knowledge().plumbing)
    waits = {stack.frames: _wait(stack) for stack in set(stacks.each)}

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
        elif top in rules().packages:
            file = f"{LIBRARIES}site-packages/{file}"
        return replace(frame, file=file or None)
    if not _IS_LIBRARY.search(file):
        text = f"{file}!{frame.function}"
        file = next((name for name, pattern in rules().libraries.items() if built_in(pattern).search(text)), file)
    # Patterns for C++ may end in the parenthesis that a demangler writes.
    function = frame.function
    if "::" in function and not function.endswith(")"):
        function += "()"
    return replace(frame, function=function, file=file or None)


def _wait(stack: Stack) -> Wait:
    in_kernel = bool(stack.frames) and stack.frames[0].file == KERNEL
    inner = stack.labels if in_kernel or not stack.telling else stack.labels[: stack.telling[0] + 1]
    # Further out than the first Python frame lies what led to the wait, and not the wait.
    python = next((index for index, frame in enumerate(stack.frames) if frame.kind == "python"), len(inner))
    text = "\n".join(inner[: python + 1])
    for rule in rules().waits:
        if built_in(rule.frames).search("\n".join(inner[:1]) if rule.innermost else text):
            channels = (Channel(rule.channel, outside=True),) if rule.channel else ()
            # A paste does not show who holds the other end, so assume that something outside the job may.
            return Wait(rule.wait, channels=channels, outside=rule.wait in ("poll", "read", "write", "file-lock"))
    return Wait("unknown")
