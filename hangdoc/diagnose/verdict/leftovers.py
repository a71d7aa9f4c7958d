"""Apply the table to each process that a job has left behind, since none of them speaks for the others."""

from collections.abc import Iterable

from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.evidence import Evidence, Inquiry
from hangdoc.diagnose.verdict.judge import Judgement, judge_thread
from hangdoc.diagnose.verdict.wakers import ON_OTHER_PROCESSES
from hangdoc.model.diagnosis import ALARMING
from hangdoc.model.leftovers import Leftover
from hangdoc.model.snapshot import Process


def judge_leftovers(inquiry: Inquiry) -> tuple[Leftover, ...]:
    mains = filter(None, map(inquiry.job.main, inquiry.job.processes))
    return tuple(_leftover(judge_thread(inquiry, main), main) for main in mains)


def wanted_captures(job: Job, leftovers: Iterable[Leftover]) -> list[int]:
    """Return the leftovers that may be stuck, and whose native stacks would tell."""
    mains = filter(None, (job.main(each.pid) for each in leftovers if each.verdict in ALARMING))
    return [main.pid for main in mains if _lacks_native_stacks(main.process) and not _awaits_its_timeout(main)]


def _awaits_its_timeout(main: Node) -> bool:
    """Return whether its timeout has yet to expire. Even an idle worker's counts once: it may then miss its parent."""
    return main.wait.timed and not main.thread.activity.ran


def _lacks_native_stacks(process: Process) -> bool:
    """Return whether it has a thread in compiled code, which cannot be judged before a capture."""
    return not process.unwound and any(each.wait.kind == "futex" or not each.frames for each in process.threads)


def _leftover(judgement: Judgement, main: Node) -> Leftover:
    evidence, verdict = judgement.evidence, judgement.verdict
    assert verdict not in ("slow", "exited", "unknown")
    is_stuck = judgement.is_stuck and _holds_at_any_stall(judgement)
    return Leftover(
        pid=main.pid,
        command=main.process.command or (main.process.name,),
        verdict="stalled" if judgement.is_stuck and not is_stuck else verdict,
        where=words.where(main),
        waits=words.waits(evidence.job, main),
        follows=is_stuck and _follows(evidence, main),
        gpu_bytes=main.process.gpu.used_bytes,
    )


def _holds_at_any_stall(judgement: Judgement) -> bool:
    """Return whether a longer wait could not change the verdict.

    Leftovers are watched for less than `--stall`. So a live thread, a deadline and an exit on an OOM, which the table
    gives up on after a time, have not had theirs.
    """
    evidence = judgement.evidence
    rules, processes = evidence.inquiry.rules, {node.pid: node.process for node in evidence.dependencies.nodes}
    after_oom = not processes.keys().isdisjoint([*rules.exiting, *rules.set_aside])
    if after_oom or evidence.strangers or evidence.users_beside or evidence.deadlines:
        return False
    threads = [node for pid in processes for node in evidence.job.living[pid]]
    if any(evidence.is_recent(node.last_progress) or (node.is_main and _awaits_its_timeout(node)) for node in threads):
        return False
    return not any(map(_lacks_native_stacks, processes.values()))


def _follows(evidence: Evidence, main: Node) -> bool:
    """Return whether the end of other processes would end its wait, as that of a pipe's writers does for its reader."""
    if main.wait.kind not in ON_OTHER_PROCESSES or not main.wait.processes:
        return False
    peers = filter(None, map(evidence.job.main, main.wait.processes))
    return not any(main in evidence.inquiry.graph.dependencies(peer).vertices for peer in peers)
