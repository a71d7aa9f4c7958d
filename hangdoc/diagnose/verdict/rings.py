"""Find a ring of waits with known holders."""

from collections.abc import Callable, Iterable

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Group, Tie, Vertex, WaitGraph


def find_ring(job: Job, graph: WaitGraph, start: Vertex, others: Iterable[Node], wide: bool = False) -> list[Node]:
    """A `wide` search also goes through the threads that reach has ruled out, if those cannot run unaided."""

    def successors(vertex: Vertex) -> list[Vertex]:
        if wide and isinstance(vertex, Group) and vertex.kind == "threads":
            vertex = Group("threads", vertex.pid)
        wakers = graph.wakers(vertex)
        if wide and wakers.sources:
            return []
        if isinstance(vertex, Group):
            return wakers.known or (graph.possible(vertex) if vertex.kind == "threads" else [])
        if vertex.wait.kind in ("read", "poll"):
            return []
        # That a thread could read the pipe which it has filled does not show that no other will.
        if wakers.known or vertex.wait.kind != "write" or graph.weakest is Tie.SEEN:
            return wakers.known
        return [waker for waker in wakers.possible if isinstance(waker, Group) and waker.pid == vertex.pid]

    def with_reads(vertex: Vertex) -> list[Vertex]:
        """Like `successors`, but also follow reads from one main thread to another.

        Other reads would make a ring of any idle pool, whose workers and parent read pipes from each other.
        """
        if isinstance(vertex, Node) and vertex.wait.kind in ("read", "poll"):
            pids = [waker.pid for waker in graph.wakers(vertex).known]
            return [main for pid in pids if (main := job.main(pid))] if vertex.is_main else []
        return successors(vertex)

    # A ring cannot consist of the parked workers of native pools alone, so no search need begin at one.
    starts = (node for node in others if node.stack.has_python or node.wait.kind != "futex")
    # One that a failed test has left counts only where `start` is known to wait for it.
    starts = (node for node in starts if "given-up" not in node.roles)
    return _cycle([start, *starts], successors) or _cycle([start], with_reads)


def is_open_to_any_thread(job: Job, node: Node) -> bool:
    """Return whether it waits for input, or alone for its own process's file lock. No one thread owes it either."""
    if node.wait.kind == "file-lock" and node.wait.peers == (node.pid,):
        return sum(other.wait.kind == "file-lock" for other in job.living[node.pid]) == 1
    return node.wait.kind in ("read", "poll")


def _cycle(starts: list[Vertex], successors: Callable[[Vertex], list[Vertex]]) -> list[Node]:
    done: set[Vertex] = set()
    for start in starts:
        path = {} if start in done else {start: iter(successors(start))}
        while path:
            last = next(reversed(path))
            following = next(path[last], None)
            if following is None:
                done.add(path.popitem()[0])
            elif following in path:
                vertices = list(path)
                return [vertex for vertex in vertices[vertices.index(following) :] if isinstance(vertex, Node)]
            elif following not in done:
                path[following] = iter(successors(following))
    return []


def ring_beside(job: Job, graph: WaitGraph, start: Vertex, nodes: list[Node]) -> list[Node]:
    """Return a ring among all the threads of these threads' processes, and of those that they wait for in turn."""
    pids = list(dict.fromkeys(node.pid for node in nodes))
    seen = set(pids)
    for pid in pids:
        fresh = {peer for node in job.living.get(pid, ()) for peer in node.wait.processes} - seen
        pids += sorted(fresh)
        seen |= fresh
    ring = find_ring(job, graph, start, (node for pid in pids for node in job.living.get(pid, ())), wide=True)
    return [] if any(graph.dependencies(node).origins for node in ring) else ring
