"""The format of a library's YAML file in this folder. Patterns are those of signatures: see docs/signatures.md."""

from typing import Annotated, ClassVar, Literal

import msgspec

from hangdoc.model.snapshot import ChannelKind, WaitKind

Name = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=80)]
Pattern = Annotated[str, msgspec.Meta(min_length=1, max_length=2000)]
Text = Annotated[str, msgspec.Meta(min_length=1, max_length=4000)]

Role = Literal[
    "abandoned",  # The interpreter has parked it for good, as it finalises.
    "runtime",  # It serves peers. Its clock and listener stand for the outside, unless all the ranks are in view.
    "messenger",  # It carries heartbeats too, so a message is progress only in the thread that receives it.
    "futile-timeout",  # When its timeout expires it only waits again, or aborts.
    "deadline",  # Its timeout may end the job's wait with an error, unless it has been seen to come round again.
    "by-design",  # It is meant to wait, as a server or a debugger's prompt is.
    "collective",
    "rendezvous",
    "device-events",  # It hears from a device, and runs the callbacks that wait for that.
    "device-call",
    "framework",  # It is inside a call of a framework, or is run by one.
    "launcher",  # However it waits or polls, it waits for its children.
    "awaits-result",  # Its wait has no owner, but is plainly for other threads' work.
    "task",  # It is a pool's worker that has something to do.
    "test",  # It runs a test or a fixture, which is meant to end, and so neither parks nor waits for clients.
    "awaits-future",
    "event-wait",
    "event-loop",
    "alarm",  # It is a pending `threading.Timer`.
    "teardown",  # Compiled code is freeing or stopping something, and may be waiting for one of its threads to end.
    "worker",
    "tends-workers",  # It starts a worker in place of each that has ended.
    "starts-a-worker",
    "asks-a-manager",  # It is in a call to a Manager of multiprocessing.
    "shell",
    "kernel",  # It is the main thread of a notebook's kernel.
    "request",  # It is a thread or an asyncio task in which a server handles one request, which may be a long poll.
    "call",  # The same for work that is meant to end by itself, such as a task from a queue.
    "stream",  # Its request is for a WebSocket, or for an answer that comes in pieces.
    "awaits-message",  # However it spins, it only waits for another process of its engine.
    "supervisor",  # It starts a new worker in place of one that has ended, and its other workers serve meanwhile.
    "exiting",
    "past-python",  # The interpreter is gone, so its missing stacks are no missing evidence.
    # No file has rules for the rest, which follow from other facts.
    "housekeeping",  # It is listed under `bystanders`.
    "loses-workers",  # It is a main thread whose workers die as fast as they start.
    "has-no-workers",  # It waits for a cluster whose last worker has left.
    "given-up",  # It was started by a test that hangdoc has failed, so its being stuck is no news.
    "overdue",  # It is a main thread that polls or retries in a step which is overdue.
    "task-awaits-tasks",  # It runs a task of a library's `pool`, and is in one of that pool's waits.
    "task-in-pool",  # It runs such a task, and is in no such wait.
]


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Rule(Part, frozen=True, kw_only=True):
    """The one way in which a thread is recognised. Every field that is given must hold: see docs/bystanders.md."""

    FRAME_FIELDS: ClassVar[tuple[str, ...]] = ("at", "calls", "frames", "started_in")
    at: Pattern | None = None
    calls: Pattern | None = None
    frames: Pattern | None = None
    started_in: Pattern | None = None
    name: Pattern | None = None
    program: Pattern | None = None
    wait: tuple[WaitKind, ...] = ()
    timed: bool | None = None

    def frame_patterns(self) -> list[tuple[str, str]]:
        return [(field, pattern) for field in self.FRAME_FIELDS if (pattern := getattr(self, field))]


class ExampleThread(Part, frozen=True):
    frames: tuple[Text, ...] = ()
    wait: WaitKind = "futex"
    process: Annotated[int, msgspec.Meta(ge=0, le=99)] = 0
    holder: int | None = None
    holder_gone: bool = False
    peer: int | None = None
    channel: ChannelKind | None = None
    detail: str = ""
    timed: bool = False
    daemon: bool | None = None
    spinning: bool = False
    vanished: bool = False
    task: bool = False


class Sample(ExampleThread, frozen=True):
    """A thread as a bystander's example gives it."""

    name: str = ""
    program: str = ""


class IdleState(Rule, frozen=True, kw_only=True):
    """An entry of the catalogue of bystanders. Users write these too, so its fields are those of format 1."""

    id: Name
    idle: Text
    """What the thread does in this state, as words that can follow its name."""
    wakes: Literal["anything", "native waits", "its library", "its clients", "nothing"]
    """Whose waits it could end, once something else has woken it."""
    example: Sample
    counter_example: Sample


class Pool(Part, frozen=True):
    """How a library hides a wait for its workers behind polling or a socket. docs/frameworks.md explains the rule."""

    name: str
    priority: int
    """A thread that fits two pools, as joblib's work does inside dask's, belongs to the one with the higher."""
    packages: tuple[str, ...]
    """Its own packages. Its daemons and service threads are among their `bystanders`."""
    waits: tuple[Rule, ...]
    """The frames of a thread or an asyncio task that waits for workers. None of the user's code may lie inside."""
    timeouts: dict[str, str]
    """The variable in which each of these functions holds the timeout. A wait in none of them is taken to have one.

    They must lie in the package that the YAML file is named after, since that is how a capture finds the file.
    """
    work: Rule
    """The frames that a worker has while it runs a task."""
    examples: dict[Literal["waits", "works", "neither"], tuple[str, ...]]
    """Stacks, innermost frame first, which the tests hold the rules against."""


class Tracker(Part, frozen=True):
    """Where a library's hangs are reported."""

    repository: str
    frames: Pattern
    priority: int
    """The innermost frame that any tracker matches decides, and of two that match it, the one with the higher."""
    logged_as: Name | None = None
    """The `library` of its messages in `parse/oom/patterns.yaml`."""


class ReachFacts(Part, frozen=True, kw_only=True):
    """What a walk over a job's objects must know of a library. A callable or a class is named by its own module."""

    reporters_of_failure: frozenset[str] = frozenset()
    """Handlers that raise only to say that a worker has died, which is no way for a job to go on."""
    output_taps: frozenset[str] = frozenset()
    """Modules that replace the `write` of the standard streams, to copy the output to a tracker.

    Through them every thread that can print would reach all of the tracker. The stream itself is still followed.
    """
    pid_attributes: dict[str, str] = {}
    """The attribute in which an instance of each class keeps a PID."""
    constant_modules: frozenset[str] = frozenset()
    """Modules whose C types count as constants. They hold plain data, and share one pool among all packages."""


class Library(Part, frozen=True):
    library: str
    """Its name in a report. For Python code, that of the package's folder."""
    packages: tuple[str, ...] = ()
    """The folders that a paste's paths are known by, since py-spy prints a path from its package's name on."""
    binaries: dict[str, Pattern] = {}
    """For each binary, the frames that are in it. A debugger may print a source file, or nothing, in its place."""
    distributions: Pattern | None = None
    """The whole names of those whose versions a report gives, in lower case as `.dist-info` folders spell them."""
    variables: Pattern | None = None
    """The whole names of the environment variables that a report keeps. It keeps no others."""
    tracker: Tracker | None = None
    ways_round: dict[str, Text] = {}
    """By a hang's family, the setting or the call that gets round it. It is said before the signature's remedy."""
    runs_tests: bool = False
    """Whether its loops go from test to test. Tests are not alike, so no counter outside a test gives a pace."""
    reach: ReachFacts = ReachFacts()
    roles: dict[Role, tuple[Rule, ...]] = {}
    plumbing: tuple[Pattern, ...] = ()
    """The code that any wait passes through. A thread is `at` its innermost frame that is no library's plumbing."""
    pool: Pool | None = None
    bystanders: tuple[IdleState, ...] = ()
