"""Say how much ties each error that a job has survived to the wait that it is now in."""

from typing import Literal

from msgspec.structs import replace

from hangdoc.diagnose.matching.matcher import MatchScope
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.threads.stacks import library_of
from hangdoc.diagnose.verdict.faults import is_tied
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.model.snapshot import Event

Tie = Literal["seen", "unknown", "none"]
"""With `none`, something else is known to explain the wait."""

ERRORS = ("thread-exception", "swallowed-error", "pending-error", "printed-error")
DEATHS = ("death", "termination")


def ties(waits: Waits, scope: MatchScope, beyond: list[Node]) -> dict[Event, Tie]:
    """`beyond` are the threads at the far ends of the waits."""
    errors = [event for event in scope.events if event.kind in (*ERRORS, *DEATHS)]
    if not errors or not scope.nodes:
        return {}
    nodes = list(dict.fromkeys([*scope.awaited, *waits.seen.dependencies(scope.nodes[0]).nodes, *beyond]))
    return {event: _tie(waits, scope, event, nodes) for event in errors}


def _tie(waits: Waits, scope: MatchScope, event: Event, nodes: list[Node]) -> Tie:
    if event.kind in DEATHS:
        # What a process held cannot be read once it has gone, so only a ring that explains the wait clears it.
        return "none" if scope.ring and not is_tied(waits, event, nodes) else "seen"
    if event.kind == "pending-error":  # It is why the block is ending, and not why that waits.
        return "none"
    if scope.ring and not any(node.wait.kind in ("read", "poll") for node in scope.ring):
        return "none"
    waiters = [node for node in nodes if node.pid == event.pid and not node.in_background]
    if event.kind != "printed-error":
        failed_in = set(filter(None, map(library_of, event.frames[:1])))
        in_same_library = any(node.wait.kind == "futex" and failed_in & node.stack.packages for node in waiters)
        if in_same_library or is_tied(waits, replace(event, kind="thread-exception"), nodes):
            return "seen"
    return "unknown"
