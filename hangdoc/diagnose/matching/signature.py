"""The format of a signature file, version 1. docs/signatures.md explains each field."""

from typing import Annotated, Literal

import msgspec

from hangdoc.libraries.schema import ExampleThread, Name, Part, Pattern, Role, Text
from hangdoc.model.diagnosis import Certainty
from hangdoc.model.snapshot import ChannelKind, EventKind, WaitKind

FORMAT = 1


class Condition(Part, frozen=True):
    """What a signature requires of one thread. Every field that is given must hold."""

    name: Name = "thread"
    frames: Pattern | tuple[Pattern, ...] = ()
    not_frames: Pattern | None = None
    at: Pattern | None = None
    calls: Pattern | None = None
    wait: tuple[WaitKind, ...] = ()
    channel: ChannelKind | None = None
    detail: Pattern | None = None
    role: Role | None = None
    main: bool | None = None
    awaited: bool | None = None
    background: bool | None = None
    users_code: bool | None = None
    holds_up_exit: bool | None = None
    timed: bool | None = None
    spinning: bool | None = None
    vanished: bool = False
    forked: bool | None = None
    alone: bool | None = None
    accelerator: bool | None = None
    holder_gone: bool | None = None
    has_holder: bool | None = None
    users_lock: bool | None = None
    peerless: bool | None = None
    only_rank: bool | None = None
    live: bool | None = None
    peer_is_below: bool | None = None
    last_worker: bool | None = None
    in_library: bool | None = None
    reenters: bool | None = None
    threads_stayed: bool | None = None
    held_by: Name | None = None
    unlike: Name | None = None
    waits_like: Name | None = None
    called_by: Name | None = None
    to_itself: bool | None = None
    peer: Literal["own", "other", "outside"] | None = None
    task: bool = False
    optional: bool = False

    def patterns(self) -> list[tuple[str, str]]:
        frames = (self.frames,) if isinstance(self.frames, str) else self.frames
        others = (("at", self.at), ("calls", self.calls), ("not_frames", self.not_frames), ("detail", self.detail))
        return [*(("frames", pattern) for pattern in frames), *((part, text) for part, text in others if text)]


class Ring(Part, frozen=True):
    has: tuple[WaitKind, ...] = ()
    size: int | None = None
    tasks: bool = False


class History(Part, frozen=True):
    kind: EventKind | tuple[EventKind, ...]
    any_age: bool = False
    optional: bool = False

    @property
    def kinds(self) -> tuple[EventKind, ...]:
        return (self.kind,) if isinstance(self.kind, str) else self.kind


class Example(Part, frozen=True):
    threads: Annotated[tuple[ExampleThread, ...], msgspec.Meta(min_length=1, max_length=99)]
    forked: bool = False
    accelerator: bool = False
    loses_workers: bool = False
    overdue: bool = False
    world_size: int | None = None
    history: EventKind | None = None


class Signature(Part, frozen=True, kw_only=True):
    format: int
    id: Name
    family: Name
    summary: Text
    remedy: Text
    example: Example
    library_remedy: Text | None = None
    threads: tuple[Condition, ...] = ()
    none: tuple[Condition, ...] = ()
    ring: Ring | None = None
    history: History | None = None
    same_process: bool = True
    blame: tuple[Name, ...] = ()
    priority: Annotated[int, msgspec.Meta(ge=0, le=100)] = 50
    certainty: Certainty = "matched"
    raises_idle: bool = False
    fault: bool = False
    symptom: bool = False
    links: tuple[Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s<>]+$")], ...] = ()

    @property
    def subject(self) -> str:
        """The name of its first thread that must exist, or "" if it asks only for a ring."""
        return next((condition.name for condition in self.threads if not condition.optional), "")
