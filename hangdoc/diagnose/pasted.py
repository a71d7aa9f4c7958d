"""Diagnose stacks that were not taken live: no verdict, and findings no surer than one look allows."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hangdoc.diagnose.explain import chain
from hangdoc.diagnose.matching import fingerprint, wording
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.matching.matcher import Match, Matcher, MatchScope
from hangdoc.diagnose.matching.signature import Condition, Signature
from hangdoc.diagnose.threads import ranks, words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.rings import find_ring
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.formats.yaml_file import load_own
from hangdoc.model.diagnosis import Diagnosis, Finding, Link

ATTACH = "While it hangs, run `hangdoc attach PID`, which sees every thread and who holds what."
ALL_THREADS = "Without hangdoc, send `py-spy dump --pid PID` and gdb's `thread apply all bt` for each process."
_QUEUE_CALL = r"(^|/)(queue|multiprocessing/queues)\.py:(get|put)\b"
_WORKER = r"/multiprocessing/process\.py:_bootstrap$|/threading\.py:_bootstrap(_inner)?$|!(start_thread|t_bootstrap)$"
_DUMPING = r"(?i):\w*(py_?spy|pystack|dump_\w*stack|stack_?dump|dump_\w*trace)\w*$"
_RUNS_A_TOOL = r"(^|/)subprocess\.py:"
_LOADER = r"torch/utils/data/dataloader\.py:"
_UNKNOWN_WAITS = {"read": "waits to read", "write": "waits to write", "poll": "polls", "unknown": ""}
_UNKNOWN_WAITS |= {"child": "waits for a child process", "file-lock": "waits for a file lock", "open": "opens a file"}


class Side(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A looser form of a signature, for a paste that shows only one side of the hang."""

    signature: str
    priority: int
    summary: str
    threads: tuple[Condition, ...]
    none: tuple[Condition, ...] = ()
    same_process: bool = True
    collect: str = ""
    remedy: str = ""


@cache
def sides() -> tuple[Side, ...]:
    return load_own(Path(__file__).with_name("sides.yaml"), tuple[Side, ...])


def diagnose_stacks(job: Job, catalogue: Catalogue, shortage: tuple[Finding, ...]) -> Diagnosis:
    waits = Waits(job)
    scope = _scope(waits)
    matcher = Matcher(job, scope)
    loosened = {_loosened(catalogue.entries[side.signature].signature, side): side for side in sides()}
    # A paste shows neither a timeout nor where a socket leads, so only its side speaks for that signature.
    signatures = [each for each in catalogue if each[0].id != "peer-is-silent"]
    matches = matcher.matches([*signatures, *((signature, False) for signature in loosened)])
    # One side of a second hang is more likely a consequence of the first.
    matches = [match for match in matches if match is matches[0] or match.signature not in loosened]
    findings = [_with_odd_rank(_with_lower_certainty(wording.finding(job, scope, m), m, scope), job) for m in matches]
    named = [node for match in matches[:1] for nodes in match.threads.values() for node in nodes]
    first = [*named, *(node for node in scope.nodes if node.is_main)]
    links = chain.chain(job, waits.graph, first, scope.nodes, scope.ring)
    side = loosened.get(matches[0].signature) if matches else None
    settled = findings and findings[0].certainty != "suspected"
    diagnosis = Diagnosis(
        verdict="unknown",
        findings=(*findings, *shortage),
        chain=tuple(_without_guesses(job, links)),
        folded=len(job.nodes) - sum(link.alike for link in links),
        ring=chain.sentences(job, scope.ring),
        ranks=scope.ranks,
        notes=tuple(matcher.notes),
        collect="" if settled else " ".join(filter(None, (side.collect if side else "", ATTACH, ALL_THREADS))),
    )
    if not matches:
        return fingerprint.of_shortage(diagnosis, job.snapshot)
    return fingerprint.of_hang(diagnosis, matches[0], scope.ring, [])


def _scope(waits: Waits) -> MatchScope:
    """Return a scope in which every thread counts as awaited, except background ones and workers idle at a queue.

    A paste does not say what the main thread waits for.
    """
    job = waits.job
    resting = job.stacks.having("calls", _QUEUE_CALL) & job.stacks.having("frames", _WORKER)
    # A watchdog that waits for the tool which has made this very dump is no part of the hang.
    dumping = job.stacks.having("frames", _DUMPING) & job.stacks.having("calls", _RUNS_A_TOOL)
    nodes = sorted(
        (n for n in job.nodes if n.is_main or n.stack not in dumping),
        key=lambda node: (node.in_background, not node.is_main),
    )
    awaited = {node for node in nodes if not node.in_background and node.stack not in resting}
    held = [node for node in nodes if job.holder(node)]
    worlds = [world for world in dict.fromkeys(waits.rules.worlds.values()) if len(world.members) > 1]
    # A paste shows no sockets, so processes that are dumped together with one in a collective are taken for its peers.
    everyone = ranks.World(job, list(job.processes.values()))
    if not worlds and everyone.in_collective and len(everyone.members) > 1:
        worlds = [everyone]
    return MatchScope(
        nodes=nodes,
        awaited=awaited,
        ring=find_ring(job, waits.graph, held[0], held) if held else [],
        events=list(job.snapshot.history),
        ranks=ranks.summary(worlds[0]) if worlds else "",
    )


def _with_odd_rank(finding: Finding, job: Job) -> Finding:
    """Name in a collective's finding the one process that is not in it, and put its line first."""
    waiting = {node.pid for node in job.nodes if "collective" in node.roles}
    mains = filter(None, (job.main(pid) for pid in job.processes if pid not in waiting))
    others = [main for main in mains if main.stack.users and "worker" not in main.roles]
    if finding.family != "collective-stall" or len(waiting) < 2 or len(others) != 1:
        return finding
    odd = others[0]
    has_own_rank = odd.process.rank not in (None, *(job.processes[pid].rank for pid in waiting))
    name = f"Rank {odd.process.rank}" if has_own_rank else f"Process {odd.pid}"
    inside = " in its DataLoader" if odd.stack in job.stacks.having("frames", _LOADER) else ""
    summary = f"{name} is{inside} at {words.where(odd)}, and {len(waiting)} others wait for it in a collective."
    culprits = tuple(dict.fromkeys(filter(None, (odd.culprit, *finding.culprits))))
    return replace(finding, summary=summary, culprits=culprits)


def _loosened(signature: Signature, side: Side) -> Signature:
    return replace(
        signature,
        summary=side.summary,
        remedy=side.remedy or signature.remedy,
        threads=side.threads,
        none=side.none,
        priority=side.priority,
        blame=tuple(condition.name for condition in side.threads),
        ring=None,
        history=None,
        same_process=side.same_process,
        certainty="suspected",
    )


def _with_lower_certainty(finding: Finding, match: Match, scope: MatchScope) -> Finding:
    """Lower a finding's certainty: one look proves nothing, and one thread shows only one side of a hang."""
    seen: set[Node] = {nodes[0] for nodes in match.threads.values() if nodes}
    both_sides = len(seen) > 1 or bool(match.signature.ring and scope.ring)
    return replace(finding, certainty="matched" if both_sides and finding.certainty != "suspected" else "suspected")


def _without_guesses(job: Job, links: list[Link]) -> list[Link]:
    """Reword the waits so that they do not name their other end, which a paste does not show."""
    kinds = {(node.pid, node.thread.tid): node.wait.kind for node in job.nodes}
    return [replace(link, waits=_UNKNOWN_WAITS.get(kinds[link.pid, link.tid], link.waits)) for link in links]
