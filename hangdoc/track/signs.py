"""What counts as progress. Waking from a timeout into the same wait is not on the list, nor are the lines of a log."""

from typing import NamedTuple

from hangdoc.model.snapshot import Thread, Wait

HANDING_ON = 0.02
"""The share of a core from which short slices are work too, if other threads and not timers start them."""
BULK_BYTES = 64 << 10
"""Bytes a second above which input and output count as work."""
LINE_BYTES = 512
"""Bytes a slice below which a thread's writes are taken for the lines of a log."""


class Interval(NamedTuple):
    """What is known of the whole job between two looks."""

    seconds: float
    printed: int | None
    """How many bytes it printed, or None where that cannot be seen."""
    connected: bool
    """Whether anything on its network opened a connection."""
    traced: bool = False
    """Whether hangdoc interrupted this process."""


class Effort(NamedTuple):
    """What the kernel's figures say that one thread did between two looks."""

    ran: bool
    burning: bool
    """It used the processor in slices too long for a timer's wake-ups, or wanted to."""
    share: float
    slices: int
    read: int
    written: int


class Surroundings(NamedTuple):
    """What a thread's process did between two looks."""

    interval: Interval
    own_traffic: int
    """Bytes through the sockets on which this thread was the last to wait."""
    other_traffic: int
    """Bytes through the sockets on which no thread was seen to wait."""
    wrote_beyond_output: bool
    exiting: bool


class Turn(NamedTuple):
    """One thread that has run between two looks."""

    wait_before: Wait
    thread: Thread
    effort: Effort
    around: Surroundings
    is_new_place: bool


def burned_the_processor(turn: Turn) -> bool:
    return turn.effort.burning


def moved_data_in_bulk(turn: Turn) -> bool:
    effort = turn.effort
    size = effort.read + effort.written + _traffic(turn)
    return size >= BULK_BYTES * max(turn.around.interval.seconds, 1) and size / max(effort.slices, 1) >= LINE_BYTES


def was_handed_work(turn: Turn) -> bool:
    return was_woken(turn) and turn.effort.share >= HANDING_ON


def was_woken(turn: Turn) -> bool:
    """Return whether something other than a timeout must have woken it."""
    before = turn.wait_before
    untimed = any(not wait.timed and wait.kind not in ("running", "unknown") for wait in (before, turn.thread.wait))
    early = before.expires_in is not None and before.expires_in > turn.around.interval.seconds + 0.5
    return untimed or early


def read_from_a_channel(turn: Turn) -> bool:
    """A heartbeat reads /proc, so other reads count only during an exit."""
    return turn.effort.read > 0 and bool(turn.thread.wait.channels or turn.wait_before.channels or turn.around.exiting)


def wrote_blocks(turn: Turn) -> bool:
    """A heartbeat logs lines. During an exit, though, any bytes may be the last results."""
    least = 1 if turn.around.exiting else LINE_BYTES * max(turn.effort.slices, 1)
    return turn.effort.written >= least and turn.around.wrote_beyond_output


def used_a_socket(turn: Turn) -> bool:
    return bool(_traffic(turn))


def reached_new_code(turn: Turn) -> bool:
    return turn.is_new_place and bool(turn.thread.frames)


COMPUTING = (burned_the_processor, moved_data_in_bulk, was_handed_work)
MOVING = (was_woken, read_from_a_channel, wrote_blocks, used_a_socket, reached_new_code)


def may_have_chatted(turn: Turn) -> bool:
    """Return whether a socket that no thread waits on moved a few bytes, which may be another thread's keep-alives."""
    return 0 < turn.around.other_traffic <= LINE_BYTES * max(turn.around.interval.seconds, 1)


def may_have_called(turn: Turn) -> bool:
    """A connection that opens and closes between two looks shows only in the count of the whole network."""
    thread = turn.thread
    could = thread.daemon is False and turn.effort.slices > 1 and thread.wait.kind != "lock"
    return turn.around.interval.connected and could


def _traffic(turn: Turn) -> int:
    return turn.around.own_traffic + (0 if may_have_chatted(turn) else turn.around.other_traffic)
