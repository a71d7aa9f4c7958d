"""What `capture` reads of a live job. `track` needs nothing else, so a series of these can be saved and replayed.

A field named `at` is a moment on the job's clock, which counts seconds from the start of the watch and leaves out time
for which the machine was suspended.
"""

from typing import Literal

from msgspec import field

from hangdoc.model.collectives import HangLine, RankRecord
from hangdoc.model.leftovers import Leftover
from hangdoc.model.memory import Listing, OomEvent
from hangdoc.model.reach import ProcessReach
from hangdoc.model.record import Record
from hangdoc.model.snapshot import Card, Event, EventKind, Frame, Process, Task, Throttle, Wait
from hangdoc.model.test_runs import Stage

Counters = tuple[int, int]
"""A thread's CPU time in nanoseconds, and how many times it has been put on a processor."""


class Part(Record, frozen=True, omit_defaults=True):
    """The base of everything here. Most fields are empty most of the time, and a recording leaves those out."""


class ThreadCounts(Part, frozen=True, array_like=True):
    """The kernel's figures for one thread."""

    tid: int
    state: str
    counters: Counters
    read: int = 0
    written: int = 0
    stack_pointer: int | None = None
    """It is None while the thread runs, and where its system call cannot be read."""
    blocks: int | None = None
    """How many times it has had to wait. Yielding the processor is not counted."""
    digest: int | None = None
    """For a thread that runs in a native call, a hash that differs from one call to the next."""
    blocked_for: float | None = None
    """Seconds since the scheduler last ran it. It is read in the first look, and while the job has clients."""


class ProcessLook(Part, frozen=True):
    process: Process
    """Its threads have their Python frames only, and no activity."""
    counts: tuple[ThreadCounts, ...]
    socket_bytes: dict[str, int]
    """How many bytes each of its sockets has moved so far."""
    stop_costs: dict[int, int] = field(default_factory=dict)
    """By thread, the nanoseconds of CPU time that the look's own stop in a sandbox added after `counts` was read."""


class LoggedEvent(Part, frozen=True):
    event: OomEvent
    at: float | None = None
    """It is None for a warning, and for a failure that was already in the log."""


class Output(Part, frozen=True):
    """What the job has printed so far, reduced to what hangdoc uses."""

    names: tuple[str, ...] = ()
    visible: bool = False
    """Whether any of its output can be read now."""
    printed: int = 0
    """How many bytes it has printed while it was watched."""
    events: tuple[tuple[LoggedEvent, ...], ...] = ()
    """The memory failures and warnings of each stream."""
    tail: tuple[str, ...] = ()
    marked_at: float | None = None
    """When `--progress` or `--progress-file` last showed progress. It is None without those options."""
    mark_hidden: bool = False
    """Whether a file in which that progress would show has stopped answering."""
    gaps: tuple[str, ...] = ()
    hang_lines: tuple[tuple[HangLine, float | None], ...] = ()
    """The messages that tell of a hang, each with its moment unless it was already in the log."""


class HookRecord(Part, frozen=True):
    """One line that the hook wrote from inside the job.

    `asked` means that the job signalled this process itself, and `alarm` that SIGALRM will end it after `seconds`.
    """

    kind: EventKind | Literal["asked", "alarm"]
    pid: int
    text: str = ""
    failure: str = ""
    thread: str = ""
    status: int | None = None
    parent: int | None = None
    threads: int | None = None
    frames: tuple[tuple[str, str, int], ...] = ()
    seconds: float = 0.0
    other_program: bool = False
    """For a death, whether the process had started a program that may not be Python. A look at it knows better."""


class Cgroup(Part, frozen=True):
    name: str
    version: int
    """0 stands for the whole machine."""


class Placement(Part, frozen=True):
    """What the cgroups of one process mean for its memory."""

    counter: Cgroup | None = None
    """The nearest group whose count of OOM kills can be read."""
    limit_bytes: int | None = None
    limit_of: str = ""


class Victim(Part, frozen=True):
    """A process that the kernel's log names as killed for lack of memory."""

    pid: int
    name: str
    resident_bytes: int


class KillCounts(Part, frozen=True):
    """What has changed in the kernel's account of OOM kills."""

    rises: tuple[Cgroup, ...] = ()
    """A group appears once for each kill that it has newly counted."""
    placements: dict[int, Placement] | None = None
    """By PID. A process that is missing is placed like the root, and None means that nothing has changed."""
    victims: tuple[Victim, ...] = ()
    log_has_victims: bool = False
    """Whether the kernel's log can be read and names any victim, in this job or not."""


class NewProcess(Part, frozen=True):
    pid: int
    ppid: int
    name: str
    main: Counters | None


class Changes(Part, frozen=True):
    """What has happened in the job since it was last read."""

    new: tuple[NewProcess, ...] = ()
    gone: tuple[int, ...] = ()
    records: tuple[HookRecord, ...] = ()
    """The hook's records, and the deaths of processes that were found as zombies."""
    listings: tuple[Listing, ...] = ()
    kills: KillCounts | None = None
    failure_logged: bool = False


class Beat(Part, frozen=True, array_like=True):
    """One process's use of the processor since the previous pulse, and its memory now."""

    pid: int
    cores: float
    main_cores: float
    main: Counters | None
    resident_bytes: int


class Observation(Part, frozen=True, tag=True):
    """The base of what can be given to a tracker."""


class Pulse(Observation, frozen=True):
    """The cheapest reading of a job, taken about once a second."""

    at: float
    beats: tuple[Beat, ...] = ()
    changes: Changes = Changes()


class Look(Observation, frozen=True):
    """The waits, lock holders and Python stacks of the whole job. Outside a sandbox, reading them stops nothing."""

    at: float
    taken: str
    """The time of day, in ISO 8601 and UTC."""
    seconds: float = 0.0
    """Real seconds since the previous look."""
    processes: tuple[ProcessLook, ...] = ()
    """The root comes first. There are none if the root has ended."""
    connections: int = 0
    """How many TCP connections the job's whole network namespace has begun."""
    accepted: int = 0
    """How many it has been sent."""
    output: Output = Output()
    changes: Changes = Changes()
    gaps: tuple[str, ...] = ()


class JobEnd(Observation, frozen=True):
    """What can still be read once the job's root has ended."""

    at: float
    taken: str
    status: int | None = None
    """Only the job's parent learns it."""
    output: Output = Output()
    changes: Changes = Changes()


class LeftBehind(Observation, frozen=True):
    """The processes that stayed when the job's root had ended."""

    leftovers: tuple[Leftover, ...]


class Woken(Observation, frozen=True):
    """The main thread of a process has just been woken from a wait that has no timeout."""

    pid: int


class GpuUse(Observation, frozen=True):
    """Whether each process has kept a GPU busy since the last reading, and its bytes there. None is unknown."""

    busy: dict[int, bool | None]
    used_bytes: dict[int, int | None]
    gap: str = ""
    cards: tuple[Card, ...] = ()
    throttles: dict[int, Throttle] = field(default_factory=dict)


class DriverLog(Observation, frozen=True):
    """The errors that NVIDIA's driver has written to the kernel's log since the job started."""

    lines: tuple[HangLine, ...]


class CollectiveLook(Observation, frozen=True):
    """What PyTorch's flight recorder holds in one process."""

    pid: int
    record: RankRecord | None
    gaps: tuple[str, ...] = ()


class StepLook(Observation, frozen=True):
    """The counter of a process's steps, read just after its main thread has run."""

    pid: int
    at: float
    counter: str
    number: int
    earlier: tuple[tuple[float, int], ...] = ()
    """For a counter that has just been chosen, the moments and the values of its latest changes."""
    in_loop: bool = True
    place: int | None = None
    """While the counter stands still, a hash of the user's lines on the stack."""
    works: bool | None = None
    """Whether another loop has gone on with real work meanwhile. It is None if that was not searched for."""
    advances: bool = False
    """Whether a number on the stack has changed meanwhile that is neither a clock nor a count of retries."""
    loop: int | None = None
    """For a counter that has just been chosen or has begun again, a hash of its loop and of that loop's callers."""
    open_ended: bool = False
    """With `loop`: whether that has no end of its own, or is a library's and counts no steps."""
    rank: int | None = None
    """For a counter that has just been chosen, the value of a variable named `rank`."""


class StackSample(Part, frozen=True):
    """The Python stacks of one process at one moment, with the kernel's figures for its main thread."""

    pid: int
    main: tuple[Frame, ...]
    others: tuple[tuple[Frame, ...], ...] = ()
    """Those of its other threads and of its children that have any of the user's code."""
    state: str = ""
    queued: int = 0
    """Nanoseconds for which it has waited for a processor so far."""
    faults: int = 0
    """Its major page faults so far."""


class StackSamples(Observation, frozen=True):
    at: float
    samples: tuple[StackSample, ...]
    dense: bool = False
    """Whether they were taken because steps are slower than usual, or for `attach`."""


class Unwound(Part, frozen=True):
    stack_pointer: int
    frames: tuple[Frame, ...]
    """Its native frames, with the Python frames of the latest look among them."""


class NativeLook(Observation, frozen=True):
    """The native stacks of one process, by thread."""

    pid: int
    stacks: dict[int, Unwound] | None = None
    """It is None if the process was left alone."""
    frozen: float = 0.0
    gaps: tuple[str, ...] = ()


class ReachLook(Observation, frozen=True):
    """What the Python threads and signal handlers of one process could come to touch, just after a look."""

    pid: int
    reach: ProcessReach


class FailedTask(Part, frozen=True):
    """An asyncio task that has ended with an exception, and that no other task has replaced."""

    id: int
    name: str
    error: str
    """The exception's type, with its text only if that is about memory."""
    frames: tuple[Frame, ...]


class TaskLook(Observation, frozen=True):
    """The asyncio tasks of one process, just after a look."""

    pid: int
    tasks: tuple[Task, ...] | None
    """It is None if they could not be read."""
    held: dict[int, Wait] = field(default_factory=dict)
    """The wait of each thread whose Lock a suspended task holds."""
    failed: tuple[FailedTask, ...] = ()
    gaps: tuple[str, ...] = ()


class CauseLook(Observation, frozen=True):
    """What is read of one process only to explain its hang, just after a look."""

    pid: int
    errors: tuple[Event, ...] = ()
    """The errors that its pools have kept in futures."""
    ended_by: dict[int, tuple[int, ...]] = field(default_factory=dict)
    lock_of: dict[int, str] = field(default_factory=dict)
    """This and `ended_by` are as in a Thread, by the thread's id."""
    gaps: tuple[str, ...] = ()


class StageLook(Observation, frozen=True):
    """A process that runs pytest has come to another stage. That is None if it could not be read."""

    pid: int
    stage: Stage | None


class SpinProbe(Observation, frozen=True):
    """Whether a busy thread only went round the same few states."""

    pid: int
    tid: int
    spinning: bool
    in_driver: bool = False
    """Whether it did so in a GPU's driver."""


class CallProbe(Observation, frozen=True):
    """Whether some threads, each given as a PID and a thread id, opened no connection while they were followed."""

    threads: tuple[tuple[int, int], ...]
    offline: bool


class GrowingStack(Observation, frozen=True):
    """The Python stack of a process whose memory is nearing its limit."""

    pid: int
    frames: tuple[Frame, ...]
