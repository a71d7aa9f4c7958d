"""What a stack says: where the thread really is, which call it made there, and which line is the user's."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property

from msgspec.structs import replace

from hangdoc.diagnose.threads.labels import Labels, bare_name, label
from hangdoc.libraries.source_files import is_users_file, package_of
from hangdoc.model.culprit import Culprit
from hangdoc.model.snapshot import Frame

AUTOGRAPH = "tf__"
COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")
KERNEL = "[kernel]"
DEEPEST_CALL = 8
FRAMES_OF_A_WAIT = 2
"""Two threads are in the same kind of wait if this many of their innermost native frames are the same."""


def users_frames(frames: Iterable[Frame]) -> list[Frame]:
    return [frame for frame in frames if frame.kind == "python" and frame.file and is_users_file(frame.file)]


def library_of(frame: Frame) -> str:
    """Return the installed package that a frame lies in, as its users know it, or "" if there is none."""
    package = package_of(frame.file or "").lstrip("_")
    return "" if package == "hangdoc" else package


def culprit(pid: int, frame: Frame) -> Culprit:
    name = bare_name(frame)
    if "__autograph_generated" in (frame.file or ""):
        name = name.removeprefix(AUTOGRAPH)
    return Culprit(pid, frame.file or "", frame.line, name)


def users_line(pid: int, frames: Iterable[Frame]) -> Culprit | None:
    """Return the innermost frame of the user's own code, as a culprit."""
    own = users_frames(frames)
    if not own:
        return None
    # Up to Python 3.11 a comprehension has a frame of its own, and the function around it says more.
    named = next((frame for frame in own if bare_name(frame) not in COMPREHENSIONS), own[0])
    return replace(culprit(pid, named), file=own[0].file or "", line=own[0].line)


class Stack:
    """A stack, shared by all the threads that have these frames.

    Plumbing is the code that any wait passes through. `telling` holds the indices of the other frames.
    """

    def __init__(self, frames: tuple[Frame, ...], labels: list[str], plumbing: frozenset[str]) -> None:
        self.frames, self.labels = frames, labels
        self.telling = [index for index, text in enumerate(labels) if text not in plumbing]
        python = [index for index, frame in enumerate(frames) if frame.kind == "python"]
        self.has_python, self.has_native = bool(python), len(python) < len(frames)
        python_site = next((index for index in python if labels[index] not in plumbing), len(frames))
        self.sites = {labels[index] for index in (*self.telling[:1], python_site) if index < len(frames)}
        """The innermost frame that is not plumbing, and the innermost such Python frame."""
        self.python_site = frames[python_site] if python_site < len(frames) else None
        self.site = frames[self.telling[0]] if self.telling else None
        """The innermost frame that is not plumbing."""
        inside = [index for index in python if index < python_site]
        self.called = frames[inside[-1]] if inside and python_site < len(frames) else None
        names = (bare_name(frames[index]) for index in inside[-2::-1][:DEEPEST_CALL])
        self.call = " > ".join((labels[inside[-1]], *names)) if inside else ""
        """The Python plumbing that the site called, outermost first: `/lib/queue.py:get > wait`."""
        self.outermost = frames[python[-1]] if python else None

    @cached_property
    def users(self) -> list[Frame]:
        return users_frames(self.frames)

    @cached_property
    def inside(self) -> tuple[Frame, ...]:
        """The frames inside the innermost one of the user's."""
        return self.frames[: self.frames.index(self.users[0])] if self.users else self.frames

    @cached_property
    def packages(self) -> frozenset[str]:
        """The installed packages that those frames belong to."""
        return frozenset(filter(None, (package_of(frame.file or "") for frame in self.inside)))

    @cached_property
    def library(self) -> str:
        """The innermost of those packages, or "" if there is none."""
        return next(filter(None, map(library_of, self.inside)), "")

    @cached_property
    def callers(self) -> frozenset[str]:
        """The packages that have called the innermost frame of the user's, since the process was forked."""
        return frozenset(filter(None, map(library_of, self.frames[len(self.inside) : self.bootstrap])))

    @cached_property
    def packages_and_callers(self) -> frozenset[str]:
        """The packages on either side of the innermost frame of the user's."""
        return self.packages | self.callers

    @cached_property
    def library_wait(self) -> tuple[Frame, ...]:
        """The innermost frames of a wait in an installed package's compiled code. They need no symbols."""
        frames = tuple(self.frames[index] for index in self.telling[:FRAMES_OF_A_WAIT])
        return frames if all(frame.kind == "native" and library_of(frame) for frame in frames) else ()

    @cached_property
    def entry(self) -> Frame | None:
        """The user's function that a thread or a worker process was started to run."""
        return next(reversed(users_frames(self.frames[: self.bootstrap])), None)

    @property
    def wait_labels(self) -> list[str]:
        """The frames that make up the wait: from the innermost to the site, or the whole of a kernel's stack."""
        in_kernel = bool(self.frames) and self.frames[0].file == KERNEL
        inner = self.labels if in_kernel or not self.telling else self.labels[: self.telling[0] + 1]
        # Further out than the first Python frame lies what led to the wait, and not the wait.
        python = next((index for index, frame in enumerate(self.frames) if frame.kind == "python"), len(inner))
        return inner[: python + 1]

    @property
    def bootstrap(self) -> int:
        """The index of the frame in which the thread or the worker was started. Any beyond it are its parent's."""
        return next((i for i, text in enumerate(self.labels) if text.endswith(":_bootstrap")), len(self.frames))


PARTS: dict[str, Callable[[Stack], Iterable[str]]] = {
    "frames": lambda stack: set(stack.labels),
    "own": lambda stack: set(stack.labels[: stack.bootstrap]),
    "at": lambda stack: stack.sites,
    "calls": lambda stack: [stack.call] if stack.call else [],
    "started_in": lambda stack: [] if stack.has_python else [stack.labels[index] for index in stack.telling[-1:]],
    "inside": lambda stack: stack.wait_labels,
    "innermost": lambda stack: stack.labels[:1],
}
"""The texts of a stack that a pattern is matched against, by the field of a rule or a signature that holds it."""


class Stacks:
    """Every distinct stack of a snapshot, searchable by pattern."""

    def __init__(self, all_frames: Iterable[tuple[Frame, ...]], plumbing: Iterable[str]) -> None:
        known = cache(label)
        numbers: dict[tuple[Frame, ...], int] = {}
        order = [numbers.setdefault(frames, len(numbers)) for frames in all_frames]
        labelled = [list(map(known, frames)) for frames in numbers]
        every = sorted(set().union(*labelled))
        self._labels = Labels(every)
        self.packages = {text.partition("-packages/")[2].partition("/")[0] for text in every}
        """The installed packages that any Python frame belongs to."""
        skipped = frozenset().union(*(self._labels.matching(pattern) for pattern in plumbing))
        self._distinct = [Stack(frames, labels, skipped) for frames, labels in zip(numbers, labelled, strict=True)]
        self.each = [self._distinct[number] for number in order]
        """The stack for each of `all_frames`."""
        self._index: dict[str, dict[str, list[Stack]]] = {}
        self._calls = Labels(self._by_text("calls"))
        self._found: dict[tuple[str, str], set[Stack]] = {}

    def having(self, part: str, pattern: str, limited: bool = False) -> set[Stack]:
        """Return the stacks that the pattern matches in one of the `PARTS`. The set is shared, so do not change it."""
        if (part, pattern) not in self._found:
            texts = (self._calls if part == "calls" else self._labels).matching(pattern, limited)
            self._found[part, pattern] = {stack for text in texts for stack in self._by_text(part).get(text, ())}
        return self._found[part, pattern]

    def _by_text(self, part: str) -> dict[str, list[Stack]]:
        if part not in self._index:
            index = self._index[part] = {}
            for stack in self._distinct:
                for text in PARTS[part](stack):
                    index.setdefault(text, []).append(stack)
        return self._index[part]
