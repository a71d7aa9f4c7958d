"""The way from the main thread to whatever it waits for, with identical threads folded."""

from itertools import pairwise

from msgspec.structs import replace

from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Group, WaitGraph
from hangdoc.model.diagnosis import Link

MOST_LINKS = 12
MOST_SENTENCES = 20


def chain(job: Job, graph: WaitGraph, first: list[Node], others: list[Node], ring: list[Node]) -> list[Link]:
    """Return the links to show: the ring, then `first`, then `others`, led by `first[0]`.

    Background threads are left out, unless they lead, are in the ring, or are in `first` and are main threads
    or wait for a holder.
    """
    telling = [node for node in others if not node.in_background and node.stack.telling]
    telling.sort(key=lambda node: not node.stack.users)
    groups: dict[tuple[object, ...], list[Node]] = {}
    following = dict(pairwise([*ring, *ring[:1]]))
    for node in dict.fromkeys([*first[:1], *ring, *(n for n in first if _is_shown(job, n)), *telling]):
        groups.setdefault((node.stack, node.wait.kind, node.wait.holder, node in following), []).append(node)
    links = []
    for node, *alike in list(groups.values())[:MOST_LINKS]:
        link = Link(node.pid, node.thread.tid, words.who(job, node), words.where(node), words.waits(job, node))
        awaited = [following[node]] if node in following else _awaited(job, graph, node)
        awaits = tuple(other.thread.tid for other in awaited[:MOST_LINKS] if other.thread.tid)
        count = sum(each.task.alike if each.task else 1 for each in (node, *alike))
        link = replace(link, culprit=node.culprit, awaits=awaits, alike=count)
        links.append(replace(link, in_ring=node in following, task=node.task is not None))
    return links


def _is_shown(job: Job, node: Node) -> bool:
    return node.is_main or not node.in_background or (node.wait.kind != "gil" and job.holder(node) is not None)


def _awaited(job: Job, graph: WaitGraph, node: Node) -> list[Node]:
    if node.wait.kind == "shutdown":
        return [other for other in job.living[node.pid] if other.holds_up_exit]
    known = graph.wakers(node).known if node.thread.tid else []
    return [found for waker in known if (found := job.main(waker.pid) if isinstance(waker, Group) else waker)]


def sentences(job: Job, ring: list[Node]) -> tuple[str, ...]:
    """Describe each thread of a ring: who waits, on which line, for what, held by whom, taken where."""
    found = []
    for node in ring[:MOST_SENTENCES]:
        place = f", in {words.mention(job, node)}," if node.stack.users else ""
        found.append(f"{words.who(job, node)}{place} {words.waits(job, node)}.")
    if len(ring) > MOST_SENTENCES:
        found.append(f"{len(ring) - MOST_SENTENCES} more threads close the ring.")
    return tuple(found)
