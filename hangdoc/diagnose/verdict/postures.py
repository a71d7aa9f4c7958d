"""What a server's thread or task does, as far as its own wait shows: it works, waits for more, or is held up."""

import re
from enum import IntEnum, auto

from hangdoc.diagnose.threads.job import Job, Node

FOR_A_TURN = re.compile(r"\.py:(acquire|__enter__|__aenter__|put|drain)\b")
"""The calls of the standard library that wait for a lock, a permit or room."""


class Posture(IntEnum):
    """The later it stands here, the likelier a thread is to be the cause of a wait and not its consequence."""

    WORKS = auto()
    RESTS = auto()
    SLEEPS = auto()
    LISTENS = auto()  # For a message or an event from within the job, as an idle worker and a long poll both do.
    AWAITS_OTHERS = auto()  # For a result, a collective or a library's call, which others' work may yet end.
    SPINS = auto()
    AWAITS_TURN = auto()
    AWAITS_OUTSIDE = auto()
    LOST = auto()  # In a ring, or for something whose holder is gone.


def far_end(job: Job, node: Node) -> tuple[Node, Posture]:
    """Follow a wait through locks, joins and children, and return the last thread with its posture."""
    passed = {node}
    while ahead := _known_to_await(job, node):
        # Of several tasks or children, one that works or sleeps speaks for all.
        node = min(ahead, key=lambda each: (posture(each) not in (Posture.WORKS, Posture.SLEEPS), -posture(each)))
        if node in passed:
            return node, Posture.RESTS if any(each.wait.timed for each in passed) else Posture.LOST
        passed.add(node)
    return node, posture(node)


def _known_to_await(job: Job, node: Node) -> list[Node]:
    if node.task:
        return job.awaited_tasks(node)
    if holder := job.holder(node):
        return [holder]
    writers = (peer for channel in node.wait.channels if channel.output for peer in channel.peers)
    children = node.wait.peers if node.wait.kind == "child" else () if "event-loop" in node.roles else writers
    return list(filter(None, map(job.main, children)))


def posture(node: Node) -> Posture:
    wait, roles = node.wait, node.roles
    if node.in_background or "by-design" in roles or node.process.traced or node.process.blind:
        return Posture.RESTS
    if "awaits-message" in roles:
        return Posture.LISTENS
    if wait.holder_gone:
        return Posture.LOST
    if node.task:
        return _of_task(node)
    if "collective" in roles or "awaits-result" in roles:
        return Posture.AWAITS_OTHERS
    match wait.kind:
        case "running" | "gil":
            return Posture.SPINS if node.thread.activity.spinning else Posture.WORKS
        case "sleep":
            return Posture.SLEEPS
        case "lock" | "semaphore":
            return Posture.AWAITS_TURN if _awaits_turn(node) else Posture.LISTENS
        case "rlock" | "mutex" | "rwlock" | "file-lock":
            return Posture.AWAITS_TURN
        case "futex" | "shared-memory":
            return Posture.AWAITS_OTHERS
        case "disk" | "open":
            return Posture.AWAITS_OUTSIDE
        case "read" | "write" | "poll":
            return _on_channels(node)
    return Posture.RESTS


def _awaits_turn(node: Node) -> bool:
    return bool(FOR_A_TURN.search(node.stack.call)) if node.stack.call else "Queue" not in node.wait.detail


def _on_channels(node: Node) -> Posture:
    channels = node.wait.channels
    if "event-loop" in node.roles or node.at_prompt or any(each.client or each.kind == "listener" for each in channels):
        return Posture.RESTS
    if any(each.outside and each.kind in ("socket", "fifo") for each in channels):
        return Posture.AWAITS_OUTSIDE
    return Posture.AWAITS_TURN if node.wait.kind == "write" else Posture.LISTENS


def _of_task(node: Node) -> Posture:
    stack = node.stack
    if node.wait.kind in ("running", "sleep"):
        return Posture.WORKS if node.wait.kind == "running" else Posture.SLEEPS
    # In its own framework a handler waits for its client, for the next middleware or for a thread.
    if not stack.users or not stack.packages.isdisjoint(stack.callers):
        return Posture.LISTENS
    if FOR_A_TURN.search(stack.labels[0]):
        return Posture.AWAITS_TURN
    return Posture.AWAITS_OTHERS if stack.library or "/asyncio/streams.py:" in stack.labels[0] else Posture.LISTENS
