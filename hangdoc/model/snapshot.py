"""What was seen of a job at one moment, with what hangdoc remembers of its past."""

from typing import Literal

from hangdoc.model.collectives import HangLine, RankRecord
from hangdoc.model.culprit import Excerpt
from hangdoc.model.leftovers import GpuHolder, Leftover
from hangdoc.model.memory import OomEvent
from hangdoc.model.reach import Handler, Parking, Reach
from hangdoc.model.record import Record
from hangdoc.model.test_runs import Stage

WaitKind = Literal[
    "running",
    "sleep",
    "lock",  # threading.Lock, which also underlies Event, Condition and Queue
    "rlock",
    "mutex",
    "rwlock",
    "gil",
    "join",  # of one thread
    "shutdown",  # the interpreter's join of every non-daemon thread
    "futex",  # any other wait on the process's own memory
    "semaphore",  # multiprocessing's
    "shared-memory",
    "child",
    "read",
    "write",
    "poll",
    "file-lock",
    "signal",
    "stopped",
    "disk",
    "open",
    "unknown",
]
ChannelKind = Literal["pipe", "fifo", "socket", "listener", "terminal", "stdin", "event", "timer", "process", "other"]
EventKind = Literal[
    "exception",
    "thread-exception",
    "task-exception",
    "exit",
    "shutdown",
    "death",
    "termination",  # of a process that the job itself signalled
    "fork",
    "swallowed-error",  # of a pool's task, which only its future was told of
    "pending-error",  # one that cannot go on up, since a `with` block has not ended
    "printed-error",  # a traceback in the job's output, after which the job went on
    "dropped-item",  # one that the feeder of a multiprocessing.Queue could not pickle
]
UNRAISED: tuple[EventKind, ...] = ("swallowed-error", "pending-error", "printed-error", "dropped-item")
"""These events help to explain a hang, and no verdict rests on them."""

SCRIPT = ("<module>", "_run_module_as_main")
"""The outermost Python frame of a main thread that is still running its program."""
OVERDUE_MULTIPLE = 10
"""A step is overdue once it has lasted for `--stall`, and for this many times the longest before it."""
SLOW_FOR, ENDLESS_FOR = 10, 30
"""Multiples of `--stall`: for which steps must have been slower, and for which a thread must only have computed."""
USUAL_SAMPLES = 60
"""This many samples of stacks are kept of a job's usual steps."""


class Frame(Record, frozen=True, cache_hash=True):
    kind: Literal["python", "native"]
    function: str
    """The function's name; `??` for native code without a symbol."""
    file: str | None = None
    """The source file of a Python frame, the library of a native one."""
    line: int | None = None
    offset: int | None = None
    """A native frame's address within its library, as addr2line wants it."""


class Channel(Record, frozen=True):
    """A file descriptor that a thread waits on."""

    kind: ChannelKind
    name: str = ""
    peers: tuple[int, ...] = ()
    """The watched processes that hold its other end."""
    outside: bool = False
    """Whether something unwatched holds, or may hold, its other end."""
    metered: bool = True
    """Whether the bytes that it moves can be counted."""
    far: str = ""
    """The name of its other end, where that is known."""
    self_pipe: bool = False
    """Whether this process holds the other end in non-blocking mode, as one that a signal handler writes to must be."""
    output: bool = False
    """Whether the other end is another watched process's standard output or error."""
    closed: bool = False
    """Whether it is a TCP socket whose other end has been closed."""
    client: bool = False
    """Whether it is a TCP connection that the job has accepted from outside."""


class Wait(Record, frozen=True):
    kind: WaitKind
    timed: bool = False
    holder: int | None = None
    """The thread that owns the lock or is being joined, where that was verified."""
    holder_gone: bool = False
    """Whether the verified owner no longer exists in this process."""
    taken_at: Frame | None = None
    peers: tuple[int, ...] = ()
    """Watched processes: the children awaited, the holders of the file lock, or those that share the memory."""
    outside: bool = False
    """Whether an unwatched process could end the wait."""
    channels: tuple[Channel, ...] = ()
    detail: str = ""
    """The lock's name, the path, or the kernel function that the thread waits on."""
    expires_in: float | None = None
    """Seconds until its timeout, where that can be read."""
    inferred: bool = False
    """Whether `holder` is only the thread that has entered the lock by `with`, which may have released it since."""
    semaphore: int = 0
    """The inode behind a multiprocessing semaphore."""

    @property
    def processes(self) -> set[int]:
        """The watched processes at the other end, by any of its channels too."""
        return {*self.peers, *(peer for channel in self.channels for peer in channel.peers)}


class Activity(Record, frozen=True):
    """Seconds since a thread was last seen to do each thing. None: not once since hangdoc began to watch."""

    ran: float | None = None
    computed: float | None = None
    moved: float | None = None
    """Seconds since it moved bytes, reached new code, or was woken by something other than a timeout."""
    spinning: bool = False
    blocked_for: float | None = None
    """Seconds since it last ran by the scheduler's own record, which reaches back to before hangdoc looked."""
    in_driver: bool = False
    """Whether it spins in a GPU's driver, which is how a thread waits for the device."""
    chatter_for: float = 0.0
    """Seconds for which it has moved by nothing but small messages on sockets, which may be another thread's."""
    here_for: float | None = None
    """Seconds since it was first found in this place. It is None if it was there when the watch began."""
    rests_here: bool | None = None
    """Whether it has been found here while its server had nothing in hand. None: it was never found waiting then."""
    read: float | None = None
    """Seconds since it read any bytes, which alone is no progress."""


class Computing(Record, frozen=True):
    """For how long a thread has computed with no input or output, and with no step of its process."""

    seconds: float
    in_one_place: float
    """Seconds for which that has been in one call, or in one function of the user's."""


class Thread(Record, frozen=True):
    tid: int | None
    """Its id; None for a Python stack whose OS thread has vanished."""
    frames: tuple[Frame, ...] = ()
    """Innermost first."""
    name: str = ""
    wait: Wait = Wait("unknown")
    activity: Activity = Activity()
    daemon: bool | None = None
    """Whether it is a daemon thread. None unless `threading` started it and its flag could be read."""
    reach: Reach | None = None
    """What it could come to touch. None is unknown."""
    sought: bool = False
    """Whether it was in its present wait when the others' reach was read, so that theirs says if they can end it."""
    no_timeout: bool = False
    """Whether it is in a wait that a library hides, and that was read to have no timeout."""
    computing: Computing | None = None
    ended_by: tuple[int, ...] = ()
    """The threads that were seen to be able to end its wait. This is read for a report, and no verdict rests on it."""
    lock_of: str = ""
    """The class of the object that keeps the lock which it waits for; for an import lock, the module's name."""
    borrows: bool = False
    """Whether it waits to take from a queue in a function that also puts on one, as for a replica or a reply."""


class Task(Record, frozen=True):
    """An asyncio task that has not finished."""

    id: int
    name: str = ""
    frames: tuple[Frame, ...] = ()
    """Its chain of coroutines, innermost first."""
    loop: int | None = None
    """The thread that runs its event loop."""
    waits: Literal["nothing", "sleep", "tasks", "lock", "future"] = "nothing"
    awaits: tuple[int, ...] = ()
    """The tasks that must all end first, or the one that holds the lock."""
    lock: str = ""
    """The lock's name in the source."""
    taken_at: Frame | None = None
    timed: bool = False
    abandoned: bool = False
    """Whether its future is one that nothing else refers to, or that a task which failed had within reach."""
    no_timeout: bool = False
    borrows: bool = False
    """Both are as for a thread."""
    alike: int = 1
    """How many tasks with these frames and this wait it stands for."""
    unchanged_for: float = 0.0
    """Seconds between the first and the latest reading that found it in this wait."""


class Alarm(Record, frozen=True):
    """A timer of the kernel's that a process has set, or the one sleep that a program was started for."""

    due_in: float | None = None
    """Seconds until it goes off, where that can be told."""


class Clients(Record, frozen=True):
    """The TCP connections that a process has accepted from outside the job."""

    connections: int = 0
    answered: int = 0
    """Those on which the process spoke last."""
    unanswered: int = 0
    """Those on which the client did. Where both spoke in the same tick, a connection is neither."""
    oldest: float = 0.0
    """Seconds for which the oldest of those has had no answer."""
    queued: int = 0
    """Connections that wait to be accepted. Workers that share a listener all have the same."""
    served: float | None = None
    """Seconds since the oldest unanswered connection last gave way to another, or to none."""


class Throttle(Record, frozen=True):
    """A card that holds its clock down, because of heat or of power."""

    cause: Literal["heat", "power", "hardware"]
    megahertz: int
    top_megahertz: int


class Gpu(Record, frozen=True):
    """A process's use of its accelerators."""

    busy: bool | None = None
    idle_for: float | None = None
    """Seconds for which the device was seen idle at every sample; None if it was not."""
    used_bytes: int | None = None
    throttle: Throttle | None = None
    """That of the slowest of its cards."""


class Card(Record, frozen=True):
    """One GPU of the machine, whoever uses it."""

    name: str
    utilisation: int | None
    """Per cent of the last second or less in which a kernel ran. None under MIG."""
    used_bytes: int
    total_bytes: int
    watts: int | None = None
    limit_watts: int | None = None


class StepTime(Record, frozen=True, array_like=True):
    age: float
    seconds: float


class Share(Record, frozen=True):
    frames: tuple[Frame, ...]
    """The user's frames and a few others, innermost first."""
    share: float
    """The share of the samples that found a thread there."""


class Profile(Record, frozen=True):
    """Where a process's time has gone, by samples of its Python stacks."""

    samples: int
    main: tuple[Share, ...]
    workers: tuple[Share, ...] = ()
    """The stacks of its other threads and of its children, where they run the user's code."""
    running: float = 0.0
    """The share of the time for which the main thread was running or ready to."""
    queued: float = 0.0
    """The share for which it was ready, and had no processor."""
    on_disk: float = 0.0
    faults: float = 0.0
    """Its major page faults a second."""
    seconds: float = 0.0
    """The time from the first sample to the last."""


class Slowdown(Record, frozen=True):
    """Steps that have become several times longer."""

    age: float
    step: int
    """The first of them."""
    before: float
    after: float
    """Like `before`, the seconds that a step takes."""
    usual: Profile | None = None
    """Where the time went before."""


class Pace(Record, frozen=True):
    """The steps of a process's main thread."""

    counter: str
    """The name of the variable that counts them; or `iteration`, `progress bar` or `collective`."""
    step: int
    rate: float
    """Steps a second."""
    longest: float
    """Seconds that the longest step before the present one took."""
    current: float
    """Seconds that the present step has taken."""
    is_learned: bool = True
    """Whether enough steps have been seen to call one overdue."""
    in_loop: bool = True
    since_work: float = 0.0
    """Seconds since the step began, or since a loop inside it last went on with real work."""
    polling_for: float | None = None
    """Seconds for which the thread has kept waking in one place, if it has."""
    times: tuple[StepTime, ...] = ()
    """How long its steps took, oldest first."""
    goes_on: bool = False
    """Whether, within the present step, its pauses are still growing or an inner loop advances."""
    slowdown: Slowdown | None = None
    loop: int = 0
    """A hash that tells its loop from another with the same counter."""
    open_ended: bool = False
    """Whether that loop has no end of its own, or is a library's and counts no steps."""
    awaited_outside: bool = False
    """Whether it has been seen to wait for input from outside the job, since its steps became slower."""
    rank: int | None = None
    """The value of a variable named `rank` around the loop."""

    def overdue_in(self, stall: float) -> float:
        """Return the seconds until the present step is overdue, which are negative once it is."""
        return max(stall, OVERDUE_MULTIPLE * self.longest) - self.current

    def is_overdue(self, stall: float) -> bool:
        return self.is_learned and self.in_loop and self.overdue_in(stall) <= 0 < stall

    @property
    def source(self) -> str:
        others = {"iteration": "its loop", "progress bar": "its progress bar", "collective": "its collectives"}
        return others.get(self.counter, f"`{self.counter}`")


class Sample(Record, frozen=True, array_like=True):
    """One point of a process's curves."""

    age: float
    cores: float
    resident_bytes: int
    gpu_busy: bool | None = None
    gpu_bytes: int | None = None


class Process(Record, frozen=True):
    pid: int
    threads: tuple[Thread, ...] = ()
    ppid: int = 0
    name: str = ""
    command: tuple[str, ...] = ()
    python: str | None = None
    """Its CPython version, `unknown` if that could not be read, or None if it is not Python."""
    rank: int | None = None
    world_size: int | None = None
    forked: bool = False
    """Whether it was forked without exec."""
    catches: tuple[str, ...] = ()
    """Signals that it has handlers for, such as `ALRM`."""
    traced: bool = False
    devices: tuple[str, ...] = ()
    """`accelerator` and `infiniband`, where it has one open; and `foreign`, if an accelerator is not NVIDIA's."""
    socket_peers: tuple[int, ...] = ()
    outside_sockets: bool = False
    listens: bool = False
    uncaught: str | None = None
    """The exception that ended its main thread, as read from its memory."""
    gpu: Gpu = Gpu()
    blind: bool = False
    """Whether its waits or its Python stacks could not be read."""
    frozen: float = 0.0
    """Seconds for which reading its native stacks held it up."""
    inner_pid: int | None = None
    """Its PID in its own namespace, where that differs."""
    host: str = ""
    samples: tuple[Sample, ...] = ()
    """Its use of CPU, memory and GPU over time, oldest first. Older samples are sparser."""
    gaps: tuple[str, ...] = ()
    """What could not be captured, and why."""
    handlers: tuple[Handler, ...] | None = None
    """Its Python signal handlers. Until they have been read, any signal that it catches is taken to have one.

    It is None where the process is not Python, and in an incident that was saved without them.
    """
    parked: Parking = ""
    """Whether the main thread's source shows that it waits for Ctrl-C. "for good" is only in saved files."""
    alarm: Alarm | None = None
    unwound: bool = False
    """Whether hangdoc has tried to read its native stacks."""
    tasks: tuple[Task, ...] | None = None
    """Its asyncio tasks at their latest reading. It is None if they have not been read."""
    age: float | None = None
    """Seconds since it started. It is None if that was before the watch began."""
    losing_workers_for: float | None = None
    """Seconds for which its workers have been dying one after another, if they still are."""
    collectives: RankRecord | None = None
    """What PyTorch's flight recorder held at its latest reading."""
    pace: Pace | None = None
    traced_by_parent: bool = False
    profile: Profile | None = None
    """Where its time goes now."""
    departures: tuple[tuple[str, float], ...] = ()
    """For each installed package, the seconds since a child ended whose main thread had run in it."""
    clients: Clients | None = None
    tasks_age: float = 0.0
    """Seconds since `tasks` were read."""
    stage: Stage | None = None
    """Where it stands, if it runs pytest under `hangdoc run`."""


class Event(Record, frozen=True):
    """Something that happened earlier and that no snapshot shows."""

    kind: EventKind
    pid: int
    age: float | None = None
    text: str = ""
    """The exception, or the name of the fatal signal."""
    thread: str = ""
    status: int | None = None
    parent: int | None = None
    frames: tuple[Frame, ...] = ()
    out_of_memory: bool = False
    threads: int | None = None
    """For a fork, how many threads the parent had."""
    error: str = ""
    """For a death, the uncaught exception that caused it. `frames` are then where that was raised."""
    other_program: bool = False
    """For a death, whether the process was seen to be some program other than Python."""
    reach: Reach | None = None
    """For the exception of a thread or of a pool's task, what that could have touched, as of the latest reading."""


class Kill(Record, frozen=True):
    """A death by SIGKILL, and what shows whether the kernel's OOM killer sent it."""

    pid: int | None
    """The victim's PID; None where it came and went between two looks."""
    for_memory: Literal["yes", "probably", "no", "unknown"]
    name: str = ""
    age: float | None = None
    evidence: tuple[str, ...] = ()
    limit_bytes: int | None = None
    limit_of: str = ""
    """The cgroup that sets the limit; empty for the machine's own memory."""
    samples: tuple[Sample, ...] = ()
    """The victim's memory over time. The last sample is the kernel's own figure, where its log could be read."""
    frames: tuple[Frame, ...] = ()
    seconds_before: float | None = None
    """Seconds between the reading of `frames` and the moment when the death was noticed."""

    @property
    def is_shortage(self) -> bool:
        return self.for_memory in ("yes", "probably")


class Snapshot(Record, frozen=True):
    processes: tuple[Process, ...] = ()
    """The job's processes, its root first."""
    oom: tuple[OomEvent, ...] = ()
    history: tuple[Event, ...] = ()
    taken: str = ""
    """When it was taken, in ISO 8601 and UTC."""
    live: bool = False
    """Whether it is of a running job, and not from a paste or a core file. Only then can there be a verdict."""
    stall: float = 60.0
    observed: float = 0.0
    """How long the job had been watched, in seconds; 0 for a single look."""
    status: int | None = None
    """The job's exit status once it has ended by itself; -n for signal n."""
    ended: bool = False
    """Whether the job has ended by itself. Only its parent learns the status, so that may still be None."""
    since_last_look: float | None = None
    since_progress_mark: float | None = None
    """Seconds since `--progress` or `--progress-file` last showed progress; None without those options."""
    logs: tuple[str, ...] = ()
    """Where the job's output was read."""
    log_tail: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    kills: tuple[Kill, ...] = ()
    cards: tuple[Card, ...] = ()
    gpu_holders: tuple[GpuHolder, ...] = ()
    """After a failure on a GPU, the processes outside the job that held memory there when the report was made."""
    leftovers: tuple[Leftover, ...] = ()
    """The processes that stayed when the job's first process had ended."""
    hang_lines: tuple[HangLine, ...] = ()
    """What the job's logs, and the GPU's driver in the kernel's log, have said of a hang."""
    dumps: tuple[RankRecord, ...] = ()
    """The flight recorder's dumps that were given to `analyze`."""
    lost_ranks: tuple[int, ...] = ()
    """The ranks that ended while the job was watched."""
    excerpts: tuple[Excerpt, ...] = ()
    versions: tuple[tuple[str, str], ...] = ()
    """The installed packages in which its threads are, by the names that they are imported by, with their versions."""
    since_connection: float | None = None
    """Seconds since anything on the job's network was last connected to."""
