"""Lead a stuck server's cause with how many requests wait, and for whom."""

from msgspec.structs import replace

from hangdoc.diagnose.matching.wording import MOST_CULPRITS
from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.servers.jams import Jam
from hangdoc.diagnose.verdict.servers.work import WorkInHand
from hangdoc.formats.units import format_duration
from hangdoc.model.diagnosis import UNEXPLAINED, Diagnosis, Finding

ENGINE_POLLS = Finding(
    "engine-polls",
    "overdue-step",
    "suspected",
    "{thread} keeps sleeping and looking again, and finishes nothing.",
    "Look at the request at the head of its queue, and reject one that can never be scheduled.",
)
NEVER_TOLD = Finding(
    "never-told",
    "queue-stall",
    "suspected",
    "{thread} waits for an event or a future that nothing has set.",
    "Find the code that should set it, and check that it does so on every path, errors included.",
)


def with_requests(diagnosis: Diagnosis, work: WorkInHand, jam: Jam) -> Diagnosis:
    first, *others = diagnosis.findings
    if first.id == UNEXPLAINED:
        first = ENGINE_POLLS if jam.polls else NEVER_TOLD if jam.end.roles & {"event-wait", "awaits-future"} else first
    cause = first.summary.replace("{thread}", words.mention(work.job, jam.end))
    summary = " ".join(filter(None, (_waiting(work, jam), _way_to(work, jam, cause), cause)))
    own = filter(None, (jam.end.culprit, jam.thread.culprit))
    known = {(each.file, each.line) for each in first.culprits}
    missing = list(dict.fromkeys(each for each in own if (each.file, each.line) not in known))
    culprits = (*first.culprits[: MOST_CULPRITS - len(missing)], *missing)
    return replace(diagnosis, findings=(replace(first, summary=summary, culprits=culprits), *others))


def _waiting(work: WorkInHand, jam: Jam) -> str:
    count = work.count or sum(node.task.alike if node.task else 1 for node in work.requests)
    age = format_duration(max(work.oldest, jam.quiet if jam.thread in work.requests else 0) or jam.quiet)
    return f"{count} requests have waited for up to {age}." if count > 1 else f"A request has waited for {age}."


def _way_to(work: WorkInHand, jam: Jam, cause: str) -> str:
    """Return a sentence on the engine, if the cause lies outside the processes that take the requests."""
    job, node = work.job, jam.thread
    if node.pid in work.front_ends:
        return ""
    mention = words.mention(job, node)
    place = f"in {mention}" if node.stack.users else f"at {words.where(node)}"
    ending = "." if mention in cause else f", which is {place}."
    if node.process.ppid in job.processes and node.process.ppid not in work.above:
        return f"The engine (process {node.process.ppid}) waits for {_worker(job, node)}{ending}"
    return f"They wait for the engine (process {node.pid}){ending}"


def _worker(job: Job, node: Node) -> str:
    if node.process.rank is not None and not job.has_inherited_rank(node.process):
        return f"rank {node.process.rank}"
    return f"its worker {node.pid}"
