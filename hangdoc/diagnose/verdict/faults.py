"""Find something that went wrong, and that a wait is tied to. A fault elsewhere in the job counts for nothing."""

from collections.abc import Iterable
from dataclasses import replace

from hangdoc.diagnose.matching.matcher import Match, Matcher, MatchScope
from hangdoc.diagnose.matching.signature import Signature
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Group, Vertex
from hangdoc.diagnose.verdict.reach_rules import Subject, reaches
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.model.snapshot import Event, Frame

ACROSS_PROCESSES = ("read", "write", "poll", "semaphore", "shared-memory")


def find_fault(waits: Waits, tied: list[Node], scope: MatchScope, signatures: Iterable[tuple[Signature, bool]]) -> str:
    """Return the id of a fault, or "". `tied` are the threads that the waiter is known or was seen to depend on."""
    job, rules, nodes = waits.job, waits.rules, {*tied, *scope.awaited}
    if any(node.is_main and (node.pid in rules.exiting or node.pid in rules.set_aside) for node in tied):
        return "out-of-memory"
    # A ring may also pass through a wait with no owner, as where a lock's holder waits for the thread that needs it.
    if any(_is_awaited_by_its_holder(waits, node) for node in tied):
        return "ring"
    # A lock of multiprocessing has no owner, but where no thread waits for anything else, one of them must hold it.
    if any(map(_enters_shared_lock, tied)) and all(_waits_for_a_holder(job, node) for node in tied):
        return "ring"
    if any(_was_left_by_fork(job, node) for node in tied):
        return "fork"
    events = [event for event in scope.events if is_tied(waits, event, tied)]
    # A ring of threads that is tied to the wait has been found before this.
    scope = replace(scope, events=events, ring=scope.ring if any(node.task for node in scope.ring) else [])
    matches = Matcher(job, scope).every_match(signatures)
    found = [match for match in matches if not match.stale and nodes & _about(match, scope)]
    return max(found, key=lambda match: match.priority).signature.id if found else ""


def _is_awaited_by_its_holder(waits: Waits, node: Node) -> bool:
    """A main thread is only assumed to reach what processes share, so that its joining a thread shows no ring."""
    holder = waits.job.holder(node)
    if not holder or node.wait.kind == "gil" or (node.is_main and node.wait.kind == "join"):
        return False
    if node not in waits.seen.dependencies(holder).vertices:
        return False
    return holder == node or waits.seen.leads_to(holder, node, skips=_is_only_assumed)


def _is_only_assumed(vertex: Vertex, waker: Vertex) -> bool:
    """A semaphore has no other end, so nothing shows that another process's main thread is the one to release it."""
    is_semaphore = isinstance(vertex, Group) and isinstance(vertex.of, Subject) and vertex.of.kind == "semaphore"
    return is_semaphore and isinstance(waker, Node) and waker.is_main


def _enters_shared_lock(node: Node) -> bool:
    return node.wait.kind == "semaphore" and node.stack.call.endswith("/synchronize.py:__enter__")


def _waits_for_a_holder(job: Job, node: Node) -> bool:
    for_an_end = node.wait.kind == "child" or any(channel.kind == "process" for channel in node.wait.channels)
    for_a_task = "awaits-result" in node.roles or "/multiprocessing/process.py:join" in node.stack.call
    return bool(node.in_background or job.holder(node) or for_an_end or for_a_task or _enters_shared_lock(node))


def _was_left_by_fork(job: Job, node: Node) -> bool:
    """Return whether it waits in its process's own memory, and is all that a fork has copied of several threads."""
    is_alone = len(job.living[node.pid]) == 1 and any(event.kind == "fork" for event in job.events(node.pid))
    return is_alone and node.wait.kind in ("lock", "rlock", "mutex", "rwlock", "futex")


def _about(match: Match, scope: MatchScope) -> set[Node]:
    signature = match.signature
    return set(scope.ring if signature.ring else match.threads[signature.threads[0].name])


def _hears_from_processes(waits: Waits, node: Node) -> bool:
    """Return whether it waits for another process, or for a result that a thread which does so could hand it."""
    if "awaits-result" not in node.roles:
        return _waits_across_processes(node)
    folders = {_folder(node.stack.called), _folder(node.stack.python_site)}

    def carries_it(other: Node) -> bool:
        if not other.listed:
            return _waits_across_processes(other)
        # A pool's thread hands over only its own library's results, and one that polls its workers hears of a death.
        return other.wait.kind == "read" and _folder(other.stack.python_site) in folders

    own = (other for other in waits.graph.dependencies(node).nodes if other.pid == node.pid)
    return bool(node.awaits_workers) or any(map(carries_it, own))


def _waits_across_processes(node: Node) -> bool:
    """An idle event loop listens only to the pipe by which its own process wakes it."""
    channels = node.wait.channels
    return node.wait.kind in ACROSS_PROCESSES and not (channels and all(channel.self_pipe for channel in channels))


def _folder(frame: Frame | None) -> str | None:
    return (frame.file or "").rpartition("/")[0] if frame else None


def is_tied(waits: Waits, event: Event, tied: list[Node]) -> bool:
    """Return whether what died could reach an object that one of these threads waits on, or was its other end."""
    waiters = [node for node in tied if node.pid in (event.pid, event.parent) and not node.only_passes_on]
    if event.kind in ("death", "termination"):
        # Another program has none of Python's queues and locks, and its death closes the pipes that it was given.
        return not event.other_program and any(_hears_from_processes(waits, node) for node in waiters)
    if event.kind != "thread-exception":
        return True
    if not event.reach:
        return False
    # The wait may be for a child, which in turn waits for what the thread was to do.
    wakers = (
        each
        for node in tied
        if not node.only_passes_on
        for each in (*waits.rules(node).known, *waits.rules(node).possible)
    )
    groups = (each for each in wakers if not isinstance(each, Node) and each.pid == event.pid)
    subjects = [group.of for group in groups if isinstance(group.of, Subject)]
    was_to_signal = event.reach.signals and any(subject.kind == "process" for subject in subjects)
    held = any(node.thread.tid in event.reach.threads for node in waiters)
    in_own_c_code = event.reach.native and any(
        node.wait.kind == "futex" and not node.stack.packages for node in waiters
    )
    return held or in_own_c_code or was_to_signal or any(reaches(event.reach, subject) for subject in subjects)
