"""Name what spares a job that is stalled, and list what is live in one that is stuck, each with its reason."""

from collections.abc import Iterator

from msgspec.structs import replace

from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.threads.words import who
from hangdoc.diagnose.verdict.deadlines import LONGEST_WAIT
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.diagnose.verdict.judge import Judgement
from hangdoc.diagnose.verdict.live import is_live
from hangdoc.formats.units import format_duration
from hangdoc.model.diagnosis import Bystander

MOST = 50


def spared_by(judgement: Judgement) -> str:
    """Return a sentence that names the thread or process because of which a `stalled` job is not called hung."""
    evidence, rule = judgement.evidence, judgement.rule.id
    moving = [(node, "still moves") for node in evidence.dependencies.nodes if evidence.is_recent(node.last_progress)]
    if judgement.jam:
        return f"What {who(evidence.job, judgement.jam.thread)} waits for may yet come."
    if rule == "overdue-step" and evidence.overdue:
        return f"What {who(evidence.job, evidence.overdue.node)} waits for may yet come."
    if rule == "deadline" and evidence.deadline:
        return _sentence(evidence, evidence.deadline.node, evidence.deadline.why) + "."
    if rule == "stranger":
        limit = format_duration(LONGEST_WAIT * evidence.stall)
        words = f"is a library's and might still unblock it, so it counts as hung only after {limit}"
        return _sentence(evidence, evidence.strangers[0].node, words) + "."
    if rule == "no-fault":
        node, why = evidence.users_beside or (evidence.strangers[0].node, evidence.strangers[0].why)
        return _sentence(evidence, node, why) + ", and nothing was seen to go wrong."
    for node, why in (*moving, *((origin.node, origin.why) for origin in evidence.wakers)):
        return _sentence(evidence, node, why) + "."
    return f"Process {evidence.start.pid} has not yet been quiet for --stall."


def _sentence(evidence: Evidence, node: Node | None, words: str) -> str:
    if not node:
        return f"{words[0].upper()}{words[1:]}"
    where = f" of process {node.pid}" if len(evidence.job.processes) == 1 else ""
    return f"{who(evidence.job, node)}{where} {words}"


def bystanders(judgement: Judgement) -> tuple[Bystander, ...]:
    """Return the bystanders of the stuck part. Those that are alike, as in each of many ranks, are given once."""
    found: dict[tuple[object, str], Bystander] = {}
    for kind, bystander in _each(judgement.evidence, judgement.pids):
        first = found.get((kind, bystander.reason))
        found[kind, bystander.reason] = replace(first, alike=first.alike + 1) if first else bystander
    return tuple(found.values())[:MOST]


def _each(evidence: Evidence, stuck: tuple[int, ...]) -> Iterator[tuple[object, Bystander]]:
    job, nodes = evidence.job, set(evidence.dependencies.nodes)
    involved = {node.pid for node in nodes}
    waking = {name for wakers in evidence.dependencies.vertices.values() for name in wakers.signals}
    for pid in dict.fromkeys(pid for root in stuck for pid in job.tree(root) if pid in job.processes):
        process, main = job.processes[pid], job.main(pid)
        where = f" of process {pid}" if len(job.processes) > 1 else ""
        if pid not in involved:
            if main and not job.is_launcher(pid) and any(map(is_live, job.living[pid])):
                reason = _by_catalogue(main) or "shares nothing with what the job waits for"
                yield process.name, Bystander(pid, f"{process.name} (process {pid})", reason)
            continue
        for node in filter(is_live, job.living[pid]):
            if node not in nodes or (node.listed and node.only_passes_on):
                yield node.stack, Bystander(pid, who(job, node), _by_catalogue(node) or _reason(evidence, node))
        for handler in process.handlers or ():
            if handler.signal not in waking:
                yield handler.signal, Bystander(pid, f"The handler for SIG{handler.signal}{where}", "ends no wait")
        if job.has_idle_device(pid):
            yield "GPU", Bystander(pid, f"The GPU{where}", "was seen idle for --stall")


def _by_catalogue(node: Node) -> str:
    return f"is {node.listed.library}'s, and {node.listed.state.idle}" if node.listed else ""


def _reason(evidence: Evidence, node: Node) -> str:
    job, rules = evidence.job, evidence.inquiry.rules
    if node.pid in rules.exiting:
        return "is not what the exit waits for"
    if node in rules.set_aside.get(node.pid, ()):
        return "is outside the call that was under way when the allocation failed"
    if any(origin.node is node for origin in evidence.strangers):
        return f"is {node.stack.library or 'a library'}'s, and was not seen to reach what the job waits for"
    reach, has_owner = node.thread.reach, any(job.holder(other) for other in job.living[node.pid] if other.is_main)
    if reach and not (reach.partial or has_owner):
        return "cannot reach what the job waits for"
    return "neither holds nor can end what the job waits for"
