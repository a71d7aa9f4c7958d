"""From one look to the next: which threads computed, which moved, and which only woke into the same wait."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hangdoc.capture.clock import Clock
from hangdoc.capture.process import Look
from hangdoc.linux.tasks import Counters, Task, scheduler_clock
from hangdoc.model.snapshot import SCRIPT, Activity, Frame, Thread, Wait

# A timer's wake-up costs tens of microseconds. Work comes in longer slices: (share of a core, nanoseconds a slice).
COMPUTING = ((0.10, 200_000), (0.01, 2_000_000))
HANDING_ON = 0.02
"""The share of a core from which short slices are work too, if other threads and not timers start them."""
BULK_BYTES = 64 << 10
"""A second."""
LINE_BYTES = 512
# Being interrupted and released costs a thread this much.
TRACING = Counters(cpu=5_000_000, slices=4)
SPIN_PLACES = 6
MOST_PLACES = 20_000


class Interval(NamedTuple):
    """What is known of the whole job between two looks."""

    seconds: float
    printed: int | None
    """Bytes of output; None where that cannot be seen."""
    connected: bool
    traced: bool


@dataclass
class Trace:
    """One thread's past. Times are moments on the job's clock."""

    task: Task
    wait: Wait
    frames: tuple[Frame, ...] | None = None
    ran: float | None = None
    computed: float | None = None
    moved: float | None = None
    called: float | None = None
    """It ran while something on its network opened a connection."""
    offline_at: float | None = None
    """It was followed, and opened none. That holds until it next moves."""
    last_scheduled: float | None = None
    steady_since: float | None = None
    """It has burned CPU ever since, in one native call or in a few lines of Python."""
    steady_in: set[int] = field(default_factory=set)
    digest: int | None = None
    spinning: bool = False
    probed_at: float | None = None
    computing: bool = False
    interrupted: bool = False
    """hangdoc has stopped it since the last look, and the kernel counts that as a wait."""


class ProcessActivity:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.traces: dict[int, Trace] = {}
        self._places: set[int] = set()
        self._socket_bytes: dict[str, int] = {}
        self._socket_users: dict[str, int] = {}

    def start(self, look: Look) -> None:
        """The first look at a process that was there before hangdoc."""
        scheduler_now = scheduler_clock()
        for thread in look.process.threads:
            if task := look.tasks.get(thread.tid or 0):
                self.traces[task.tid] = trace = Trace(task, thread.wait, thread.frames)
                if scheduler_now and task.last_scheduled and task.state != "R":
                    trace.last_scheduled = self._clock.now - max(0.0, scheduler_now - task.last_scheduled)
                self._places.add(_place(thread))
                self._note_steadiness(trace, thread, look, burning=task.state == "R")
        self._socket_bytes = look.socket_bytes

    def update(self, look: Look, interval: Interval, main_ran_at: float | None) -> None:
        threads = {thread.tid: thread for thread in look.process.threads if thread.tid in look.tasks}
        for tid, thread in threads.items():
            self._socket_users.update((channel.name, tid or 0) for channel in thread.wait.channels)
        self._socket_users = {name: tid for name, tid in self._socket_users.items() if name in look.socket_bytes}
        traffic: dict[int | None, int] = {}
        for name, total in look.socket_bytes.items():
            user = self._socket_users.get(name)
            user = user if user in threads else None
            traffic[user] = traffic.get(user, 0) + total - self._socket_bytes.get(name, 0)
        self._socket_bytes = look.socket_bytes
        written = sum(task.written - self._before(task).task.written for task in look.tasks.values())
        beyond_output = interval.printed is not None and written > interval.printed
        traces = {}
        for tid, task in look.tasks.items():
            traces[tid] = trace = self._before(task)
            sent = traffic.get(tid, 0) + traffic.get(None, 0)
            self._advance(trace, threads[tid], look, interval, sent, beyond_output)
            if tid == look.process.pid and main_ran_at is not None and trace.ran == self._clock.now:
                trace.ran = main_ran_at
        self.traces = traces

    def of(self, tid: int | None) -> Activity:
        trace, age = self.traces.get(tid or 0), self._clock.age
        if not trace:
            return Activity()
        blocked_for = age(trace.last_scheduled if trace.ran is None else trace.ran)
        moved = max((moment for moment in (trace.moved, trace.called) if moment is not None), default=None)
        return Activity(age(trace.ran), age(trace.computed), age(moved), trace.spinning, blocked_for)

    def _before(self, task: Task) -> Trace:
        if task.tid in self.traces:
            return self.traces[task.tid]
        return Trace(task._replace(state="S", counters=Counters(0, 0), read=0, written=0), Wait("sleep", timed=True))

    def _advance(
        self, trace: Trace, thread: Thread, look: Look, interval: Interval, sent: int, beyond_output: bool
    ) -> None:
        now, before, task = self._clock.now, trace.task, look.tasks[trace.task.tid]
        cpu, slices = task.counters.cpu - before.counters.cpu, task.counters.slices - before.counters.slices
        read, written = task.read - before.read, task.written - before.written
        only_traced = (
            interval.traced
            and cpu <= TRACING.cpu
            and slices <= TRACING.slices
            and not (read or written)
            and before.state == task.state != "R"
            and (before.syscall and before.syscall.sp) == (task.syscall and task.syscall.sp)
            and (thread.wait.kind, thread.wait.holder) == (trace.wait.kind, trace.wait.holder)
        )
        ran = (task.counters != before.counters or task.state == "R") and not only_traced
        slice_length = cpu / max(slices, 1)
        never_waited = trace.computing if trace.interrupted else task.blocks == before.blocks is not None
        starved = before.state == task.state == "R" and (slices == 0 or slice_length >= COMPUTING[0][1] or never_waited)
        share = cpu / 1e9 / max(interval.seconds, 0.25)
        burning = starved or any(share >= least and slice_length >= length for least, length in COMPUTING)
        bulk = (
            read + written + sent >= BULK_BYTES * max(interval.seconds, 1)
            and (read + written + sent) / max(slices, 1) >= LINE_BYTES
        )
        woken = _was_woken(trace.wait, thread.wait, interval)
        trace.computing = ran and (burning or bulk or (woken and share >= HANDING_ON))
        wait = thread.wait
        if wait.kind == "running" and not trace.computing and trace.wait.timed and trace.frames == thread.frames:
            wait = trace.wait  # Caught between two of the same waits.
        place = _place(thread) if wait is thread.wait else None
        if ran:
            trace.ran = now
            if trace.computing:
                trace.computed = now
            # A heartbeat logs lines and reads /proc. During an exit, though, any bytes may be the last results.
            in_lines = written < LINE_BYTES * max(slices, 1) and not _is_exiting(look)
            wrote = written > 0 and not in_lines and (beyond_output or interval.printed is None)
            received = read > 0 and (bool(wait.channels or trace.wait.channels) or _is_exiting(look))
            # A connection that opens and closes between two looks shows only in the network's own count.
            called = interval.connected and thread.daemon is False and slices > 1 and wait.kind != "lock"
            arrived = place is not None and place not in self._places and not trace.computing and bool(thread.frames)
            if woken or received or wrote or sent or arrived:
                trace.moved = now
            if called and (trace.offline_at is None or max(trace.moved or 0, trace.computed or 0) > trace.offline_at):
                trace.called = now
        if place is not None:
            self._places = {place} if len(self._places) > MOST_PLACES else self._places
            self._places.add(place)
        self._note_steadiness(trace, thread, look, burning and ran and not (read or written))
        trace.frames, trace.interrupted = thread.frames, False
        trace.task, trace.wait = task, Wait("running") if trace.spinning else wait

    def _note_steadiness(self, trace: Trace, thread: Thread, look: Look, burning: bool) -> None:
        digest = look.digests.get(trace.task.tid)
        trace.steady_in.add(hash(thread.frames))
        same_call = None in (digest, trace.digest) or digest == trace.digest
        burning = burning and thread.wait.kind in ("running", "gil")
        if not burning or not same_call or len(trace.steady_in) > SPIN_PLACES or trace.steady_since is None:
            trace.steady_since = self._clock.now if burning else None
            trace.steady_in, trace.spinning, trace.probed_at = {hash(thread.frames)}, False, None
        trace.digest = digest


def _is_exiting(look: Look) -> bool:
    main = look.process.threads[0]
    in_script = main.frames and main.frames[-1].function in SCRIPT
    return not in_script or main.wait.kind == "shutdown"


def _place(thread: Thread) -> int:
    return hash((thread.frames, thread.wait.kind, thread.wait.holder if thread.wait.kind != "gil" else None))


def _was_woken(before: Wait, after: Wait, interval: Interval) -> bool:
    """Of a thread that has run: whether something other than a timeout must have been the reason."""
    untimed = any(not wait.timed and wait.kind not in ("running", "unknown") for wait in (before, after))
    early = before.expires_in is not None and before.expires_in > interval.seconds + 0.5
    return untimed or early
