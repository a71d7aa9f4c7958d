"""Remember, from one look to the next, when each thread last showed one of the signs of progress in `signs.py`."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from hangdoc.model.look import ProcessLook, ThreadCounts
from hangdoc.model.snapshot import SCRIPT, Activity, Frame, Thread, Wait
from hangdoc.track import signs
from hangdoc.track.signs import Effort, Interval, Surroundings, Turn
from hangdoc.track.timeline import Timeline

# A timer's wake-up costs tens of microseconds. Work comes in longer slices: (share of a core, nanoseconds a slice).
BURNING = ((0.10, 200_000), (0.03, 1_000_000), (0.01, 2_000_000))
# Being interrupted and released by hangdoc costs a thread up to this many nanoseconds and slices.
TRACING_CPU, TRACING_SLICES = 5_000_000, 4
TRACING_TICK = 10_000_000
"""A sandbox counts no slices, and now and then charges a whole tick of this many nanoseconds for such a stop."""
SPIN_PLACES = 6
MOST_PLACES = 20_000
MOST_RESTING_PLACES = 200


@dataclass
class ThreadPast:
    """What is remembered of one thread. Each time is the moment on the job's clock at which it was last so."""

    counts: ThreadCounts
    wait: Wait
    frames: tuple[Frame, ...] | None = None
    ran: float | None = None
    computed: float | None = None
    moved: float | None = None
    read: float | None = None
    chatted: float | None = None
    """It ran while a socket that no thread waits on moved a few bytes."""
    called: float | None = None
    """It ran while something on its network opened a connection."""
    offline_at: float | None = None
    """Its system calls were followed, and it opened no connection. That holds until it next moves."""
    last_scheduled: float | None = None
    steady_since: float | None = None
    """It has burned CPU ever since, in one native call or in a few lines of Python, with no input or output."""
    steady_in: set[int] = field(default_factory=set)
    digest: int | None = None
    spinning: bool = False
    in_driver: bool = False
    probed_at: float | None = None
    computing: bool = False
    interrupted: bool = False
    """hangdoc has stopped it since the last look, and the kernel counts that as a wait."""
    daemon: bool | None = None
    """A look cannot always read that of a thread that runs."""
    arrived: float | None = None
    """It has had the same Python frames ever since."""
    resting_places: frozenset[int] = frozenset()
    """Hashes of the frames in which it was found while its server had nothing in hand."""

    @property
    def progressed(self) -> float:
        return max(self.moved or 0, self.chatted or 0, self.computed or 0)


class ProcessActivity:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.threads: dict[int, ThreadPast] = {}
        self._places: set[int] = set()
        self._socket_bytes: dict[str, int] = {}
        self._socket_users: dict[str, int] = {}

    def start(self, look: ProcessLook) -> None:
        """Take the first look at a process that was there before hangdoc, and so may have done anything until now."""
        threads = {thread.tid: thread for thread in look.process.threads}
        for counts in look.counts:
            thread = threads[counts.tid]
            self.threads[counts.tid] = past = ThreadPast(counts, thread.wait, thread.frames, daemon=thread.daemon)
            if counts.blocked_for is not None:
                past.last_scheduled = self._timeline.now - counts.blocked_for
            self._places.add(_place(thread))
            self._note_steadiness(past, thread, counts, burning=counts.state == "R")
        self._socket_bytes = look.socket_bytes
        self._discount_stops(look)

    def update(self, look: ProcessLook, interval: Interval, main_ran_at: float | None) -> None:
        """Take a later look. `main_ran_at` is when the main thread last ran, if the pulses tell that more exactly."""
        threads = {thread.tid: thread for thread in look.process.threads if thread.tid}
        traffic = self._traffic(threads, look.socket_bytes)
        pasts = {counts.tid: self.threads.get(counts.tid) or _newborn(counts.tid) for counts in look.counts}
        written = sum(counts.written - pasts[counts.tid].counts.written for counts in look.counts)
        beyond_output = interval.printed is None or written > interval.printed
        around = Surroundings(interval, 0, traffic.get(None, 0), beyond_output, _is_exiting(look))
        for counts in look.counts:
            past = pasts[counts.tid]
            self._advance(past, threads[counts.tid], counts, around._replace(own_traffic=traffic.get(counts.tid, 0)))
            if counts.tid == look.process.pid and main_ran_at is not None and past.ran == self._timeline.now:
                past.ran = main_ran_at
        self.threads = pasts
        self._discount_stops(look)

    def of(self, tid: int | None) -> Activity:
        past, age = self.threads.get(tid or 0), self._timeline.age
        if not past:
            return Activity()
        blocked_for = age(past.ran if past.last_scheduled is None else past.last_scheduled)
        surely = max((moment for moment in (past.moved, past.called) if moment is not None), default=None)
        moved, chatter_for = age(surely), 0.0
        if past.chatted is not None and (surely is None or past.chatted > surely):
            moved, chatter_for = age(past.chatted), age(surely or 0.0) or 0.0
        in_driver = past.spinning and past.in_driver
        rests_here = not past.resting_places.isdisjoint(past.steady_in) if past.resting_places else None
        figures = (past.spinning, blocked_for, in_driver, chatter_for, age(past.arrived), rests_here, age(past.read))
        return Activity(age(past.ran), age(past.computed), moved, *figures)

    def note_rest(self, idle_at: float, busy_at: float | None) -> None:
        """Remember where threads have been since `idle_at`. The server had nothing in hand then, and has nothing now.

        It last had work at `busy_at`. One that has not moved since may be stuck on a request whose client has given up.
        """
        for past in self.threads.values():
            since = past.steady_since if past.wait.kind == "running" else past.arrived or 0.0
            is_settled = since is not None and since <= idle_at
            if is_settled and (busy_at is None or past.progressed > busy_at):
                earlier = past.resting_places if len(past.resting_places) < MOST_RESTING_PLACES else frozenset()
                past.resting_places = earlier | past.steady_in

    def _discount_stops(self, look: ProcessLook) -> None:
        """Keep the next look from taking what this one cost a thread for that thread's own work."""
        for tid, cost in look.stop_costs.items():
            past = self.threads[tid]
            cpu, slices = past.counts.counters
            past.counts = replace(past.counts, counters=(cpu + cost, slices))

    def _traffic(self, threads: dict[int, Thread], socket_bytes: dict[str, int]) -> dict[int | None, int]:
        """Return the bytes that sockets have newly moved, by the thread that last waited on each, or else by None."""
        for tid, thread in threads.items():
            self._socket_users.update((channel.name, tid) for channel in thread.wait.channels)
        self._socket_users = {name: tid for name, tid in self._socket_users.items() if name in socket_bytes}
        traffic: dict[int | None, int] = {}
        for name, total in socket_bytes.items():
            user = self._socket_users.get(name)
            user = user if user in threads else None
            traffic[user] = traffic.get(user, 0) + total - self._socket_bytes.get(name, 0)
        self._socket_bytes = socket_bytes
        return traffic

    def _advance(self, past: ThreadPast, thread: Thread, counts: ThreadCounts, around: Surroundings) -> None:
        now, effort = self._timeline.now, _effort(past, thread, counts, around.interval)
        turn = Turn(past.wait, thread, effort, around, is_new_place=_place(thread) not in self._places)
        past.computing = effort.ran and any(sign(turn) for sign in signs.COMPUTING)
        same_frames = past.frames == thread.frames
        between_waits = thread.wait.kind == "running" and not past.computing and past.wait.timed and same_frames
        if between_waits or past.computing:
            turn = turn._replace(is_new_place=False)
        if effort.ran:
            past.ran, past.read = now, now if effort.read else past.read
            blocked_for = counts.blocked_for
            past.last_scheduled = None if blocked_for is None else now - min(blocked_for, around.interval.seconds)
            if past.computing:
                past.computed = now
            if any(sign(turn) for sign in signs.MOVING):
                past.moved = now
            if signs.may_have_chatted(turn):
                past.chatted = now
            if signs.may_have_called(turn) and (past.offline_at is None or past.progressed > past.offline_at):
                past.called = now
        if not between_waits:
            self._places = set() if len(self._places) > MOST_PLACES else self._places
            self._places.add(_place(thread))
        did_io = bool(effort.read or effort.written)
        self._note_steadiness(past, thread, counts, effort.burning and effort.ran, did_io)
        past.daemon = past.daemon if thread.daemon is None else thread.daemon
        past.arrived = past.arrived if same_frames else now
        past.frames, past.interrupted, past.counts = thread.frames, False, counts
        if past.spinning:
            past.wait = Wait("running")
        elif not between_waits and (effort.ran or not past.wait.holder_gone):  # A new thread may have the holder's id.
            past.wait = thread.wait

    def _note_steadiness(
        self, past: ThreadPast, thread: Thread, counts: ThreadCounts, burning: bool, did_io: bool = False
    ) -> None:
        past.steady_in.add(hash(thread.frames))
        same_call = None in (counts.digest, past.digest) or counts.digest == past.digest
        burning = burning and thread.wait.kind in ("running", "gil")
        if not burning or did_io or not same_call or len(past.steady_in) > SPIN_PLACES or past.steady_since is None:
            past.steady_since = self._timeline.now if burning else None
            past.steady_in, past.spinning, past.probed_at = {hash(thread.frames)}, False, None
        past.digest = counts.digest


def _newborn(tid: int) -> ThreadPast:
    return ThreadPast(ThreadCounts(tid, "S", (0, 0), blocks=0), Wait("sleep", timed=True))


def _effort(past: ThreadPast, thread: Thread, counts: ThreadCounts, interval: Interval) -> Effort:
    before = past.counts
    cpu, slices = counts.counters[0] - before.counters[0], counts.counters[1] - before.counters[1]
    read, written = counts.read - before.read, counts.written - before.written
    only_traced = (
        interval.traced
        and cpu <= (TRACING_CPU if slices else TRACING_TICK)
        and slices <= TRACING_SLICES
        and not (read or written)
        and before.state == counts.state != "R"
        and before.stack_pointer == counts.stack_pointer
        and (counts.stack_pointer is not None or past.frames == thread.frames)
        and (thread.wait.kind, thread.wait.holder) == (past.wait.kind, past.wait.holder)
    )
    ran = (counts.counters != before.counters or counts.state == "R") and not only_traced
    # On a crowded machine the scheduler cuts work into short slices, so only the thread's own waits divide it.
    waits = slices if counts.blocks is None or before.blocks is None else counts.blocks - before.blocks
    slice_length = cpu / max(min(slices, waits), 1)
    never_waited = past.computing if past.interrupted else counts.blocks == before.blocks is not None
    starved = before.state == counts.state == "R" and (slices == 0 or slice_length >= BURNING[0][1] or never_waited)
    share = cpu / 1e9 / max(interval.seconds, 0.25)
    burning = starved or any(share >= least and slice_length >= length for least, length in BURNING)
    return Effort(ran, burning, share, slices, read, written)


def _is_exiting(look: ProcessLook) -> bool:
    if not look.process.threads:
        return True
    main = look.process.threads[0]
    in_script = main.frames and main.frames[-1].function in SCRIPT
    return not in_script or main.wait.kind == "shutdown"


def _place(thread: Thread) -> int:
    return hash((thread.frames, thread.wait.kind, thread.wait.holder if thread.wait.kind != "gil" else None))
