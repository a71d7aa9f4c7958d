"""Apply the table to each main thread of a job, and choose the part of the job that the verdict is about."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict import table
from hangdoc.diagnose.verdict.deadlines import LONGEST_WAIT, Deadline
from hangdoc.diagnose.verdict.evidence import Evidence, Inquiry
from hangdoc.diagnose.verdict.graph import Group, Source, Vertex
from hangdoc.diagnose.verdict.servers.jams import Jam
from hangdoc.diagnose.verdict.slowness import Slowness
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.diagnose.verdict.whole_job import JobEvidence
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Verdict


@dataclass(frozen=True)
class Judgement:
    rule: table.Rule[Any]
    reason: str
    stalled_for: float
    evidence: Evidence
    pids: tuple[int, ...]
    """The processes that it is about."""
    partial: bool = False
    may_change_in: float = math.inf
    """Seconds until the verdict could turn graver with nothing happening in the job."""
    others_matter: bool = False
    """Beside a partial verdict, there is more than helpers and servers."""
    slowness: Slowness | None = None
    """The evidence for a verdict of `slow`."""
    whole: JobEvidence | None = None
    """Only the judgement of the whole job has this."""
    jam: Jam | None = None
    """What keeps a server's requests waiting, if the verdict rests on that."""

    @property
    def verdict(self) -> Verdict:
        return self.rule.verdict

    @property
    def is_stuck(self) -> bool:
        return self.verdict in BEYOND_WAKING

    @property
    def reach_could_matter(self) -> bool:
        """Whether what its threads can reach has a bearing on ending it.

        It has none for a caller that polls, which may give up, nor for a jam beside other threads that can serve.
        """
        may_give_up = any(node.polls_tasks for node in self.evidence.awaited)
        return self.verdict in ALARMING and not may_give_up and (not self.jam or self.jam.stops_its_process)

    def about(self, pids: Iterable[int], partial: bool = True) -> "Judgement":
        return replace(self, pids=tuple(pids), partial=partial)


def starts(waits: Waits) -> list[Vertex]:
    """Return the main thread of the job, or under a launcher that of each child."""
    queue: list[Vertex] = [Group("exit", root) for root in waits.job.roots]
    seen, found = set(queue), []
    for vertex in queue:
        if isinstance(vertex, Group) and waits.job.is_launcher(vertex.pid):
            queue += [waker for waker in waits.rules(vertex).known if waker not in seen]
            seen.update(waits.rules(vertex).known)
        else:
            found.append(waits.job.main(vertex.pid) or vertex)
    return found


def judge_job(inquiry: Inquiry) -> Judgement:
    job, first = inquiry.job, starts(inquiry)
    units = [judge_thread(inquiry, start) for start in first]
    children = list(filter(None, map(_awaited_child, units)))
    leaving = [judge_thread(inquiry, main) for pid in inquiry.rules.exiting if (main := job.main(pid))]
    tests = [judge_thread(inquiry, main).about([main.pid]) for main in _in_pytest(job) if main not in first]
    judgement = _or_stuck_test(_choose(units, children, leaving), tests)
    if judgement.verdict not in ALARMING:
        judgement = _stuck_cell(judgement) or judgement
    whole = JobEvidence(judgement.evidence, judgement.verdict, lambda evidence: _first_rule(evidence).verdict)
    judgement = _with_rules_of_the_job(judgement, whole)
    if judgement.verdict not in ALARMING:
        judgement = _with_slowness(judgement, Slowness(judgement.evidence))
    about = set(judgement.pids)
    others = [unit for unit in units if unit.pids[0] not in about and not unit.is_stuck]
    changes_in = [unit.may_change_in for unit in (*units, *leaving, *children, *tests)]
    changes_in += [seconds for seconds in (whole.ripe_in, whole.holdups.ripe_in) if seconds > 0]
    others_matter = len(units) == 1 or any(map(_matters, others))
    return replace(judgement, may_change_in=min(changes_in), others_matter=others_matter, whole=whole)


def judge_thread(inquiry: Inquiry, start: Vertex, deadlines: Iterable[Deadline] = ()) -> Judgement:
    """Judge one thread, without asking what that means for the job."""
    evidence = Evidence(inquiry, start, deadlines)
    rule = _first_rule(evidence)
    judgement = Judgement(rule, rule.reason_for(evidence), rule.quiet(evidence) or 0, evidence, (start.pid,))
    return replace(judgement, may_change_in=_may_change_in(evidence, judgement.stalled_for))


def _first_rule(evidence: Evidence) -> table.Rule[Evidence]:
    return next(rule for rule in table.OF_A_MAIN_THREAD if rule.holds(evidence))


def _may_change_in(evidence: Evidence, quiet: float) -> float:
    if not evidence.wakers and not (quiet and evidence.snapshot.since_last_look):
        return 0  # A second look could prove a deadlock.
    stall, overdue = evidence.stall, evidence.overdue
    left = (
        stall - quiet,
        stall - overdue.quiet_for if overdue else 0,
        0 if evidence.wakers else LONGEST_WAIT * stall - quiet,
    )
    return min((seconds for seconds in left if seconds > 0), default=math.inf)


def _with_rules_of_the_job(judgement: Judgement, whole: JobEvidence) -> Judgement:
    rule = next((rule for rule in table.OF_THE_JOB if rule.holds(whole)), None)
    if not rule:
        return judgement
    found = replace(judgement, rule=rule, reason=rule.reason_for(whole), stalled_for=rule.quiet(whole) or 0)
    if whole.lacks_mark is not None:
        return found.about(judgement.evidence.job.roots[:1], partial=False)
    jam = None if rule.aside and whole.ring else whole.jam
    stuck = jam.thread if jam else whole.ring[0]
    found = replace(found, evidence=Evidence(judgement.evidence.inquiry, stuck), jam=jam)
    if jam and not (rule.aside or jam.is_replaced):
        return found.about(judgement.evidence.job.roots[:1], partial=False)
    return found.about([stuck.pid])


def _with_slowness(judgement: Judgement, slowness: Slowness) -> Judgement:
    rule = next((rule for rule in table.OF_A_JOB_THAT_MOVES if rule.holds(slowness)), None)
    if not rule:
        return judgement
    return replace(judgement, rule=rule, reason=rule.reason_for(slowness), slowness=slowness)


def _choose(units: list[Judgement], children: list[Judgement], leaving: list[Judgement]) -> Judgement:
    """Return the verdict that speaks for the job, with the part that it is about."""
    job = units[0].evidence.job
    stuck = sorted((unit for unit in units if unit.is_stuck), key=_nearness_to_cause)
    if len(stuck) == len(units):
        # If the job's own deadline would have ended a part, that alone is ended, so that its parent can go on.
        guarded = (unit.about(part) for unit in stuck if (part := _part_under_deadline(unit)))
        return _within_sweep(stuck[0]) or next(guarded, None) or stuck[0].about(job.roots[:1], partial=False)
    if own := [unit for unit in stuck if unit.verdict == "deadlocked" or job.processes[unit.pids[0]].python]:
        return own[0].about(unit.pids[0] for unit in own)
    # Processes that hang as they exit on an OOM hold memory, whether or not a parent waits.
    if hung := [unit for unit in leaving if unit.verdict == "hung"]:
        return hung[0].about(unit.pids[0] for unit in hung)
    judgement = next((child for child in children if child.is_stuck), None) or _of_living(units)
    # Any thread of a child can print, and so wake a parent that does nothing but read its output.
    start = judgement.evidence.start
    if judgement.verdict not in ALARMING and isinstance(start, Node) and start.wait.kind == "read" and len(units) == 1:
        return next((child for child in children if child.verdict == "stalled"), judgement)
    return judgement


def _nearness_to_cause(unit: Judgement) -> tuple[bool, ...]:
    """Sort the cause first: a `tee` hangs only because its feeder does, and a rank because another is exiting."""
    python = unit.evidence.job.processes[unit.pids[0]].python
    return not python, unit.verdict != "deadlocked", unit.evidence.exiting_for is None


def _part_under_deadline(unit: Judgement) -> tuple[int, ...]:
    return next((each.part for each in unit.evidence.deadlines if each.part), ())


def _awaited_child(unit: Judgement) -> Judgement | None:
    """Judge the one Python child that a living parent waits for, or whose output is all that keeps it moving.

    Whatever else the parent could do is a deadline on that child.
    """
    job, parent = unit.evidence.job, unit.evidence.start
    is_living = unit.evidence.wakers or unit.verdict not in ALARMING
    if not isinstance(parent, Node) or not is_living or not parent.process.python:
        return None
    wait, own = parent.wait, [pid for pid in job.children.get(parent.pid, ()) if not job.is_helper(pid)]
    peers = {*wait.peers, *(peer for each in wait.channels if each.output for peer in each.peers)}
    awaited = own if parent.polls_for_a_child else [pid for pid in own if pid in peers]
    if len(awaited) != 1 or (wait.kind not in ("child", "read", "poll") and not parent.polls_for_a_child):
        return None
    tree, deadlines = set(job.tree(awaited[0])), []
    for _, why, node in unit.evidence.wakers:
        if (node or parent).pid not in tree:
            due_in = node.wait.expires_in if node and "alarm" in node.roles else None
            deadlines.append(Deadline(node or parent, why if node else "may be signalled", due_in))
    child = judge_thread(unit.evidence.inquiry, job.main(awaited[0]) or Group("exit", awaited[0]), deadlines)
    needs = child.evidence.dependencies
    if parent in needs.vertices or not any(node.process.python for node in needs.nodes):
        return None
    return child.about((child.is_stuck and _part_under_deadline(child)) or awaited)


def _of_living(units: list[Judgement]) -> Judgement:
    """Judge a job with no hung part. Helpers such as `tee` do not speak for the Python programs beside them."""
    job, units = units[0].evidence.job, [unit for unit in units if not unit.is_stuck]
    python = [unit for unit in units if job.processes[unit.pids[0]].python]
    stalled = [unit for unit in python or units if unit.verdict == "stalled"]
    if stalled and len(stalled) < len(python or units):
        return min(stalled, key=lambda unit: unit.stalled_for).about(unit.pids[0] for unit in stalled)

    def computes(unit: Judgement) -> bool:
        return any(unit.evidence.is_recent(node.thread.activity.computed) for node in unit.evidence.dependencies.nodes)

    helpers = (unit for unit in units if not job.processes[unit.pids[0]].python)
    order: tuple[Verdict, ...] = ("working", "stalled", "idle")
    speaking = [*python, *filter(computes, helpers)] if python else units
    return min(speaking, key=lambda unit: (order.index(unit.verdict), unit.stalled_for)).about(job.roots[:1], False)


def _within_sweep(judgement: Judgement) -> Judgement | None:
    """Narrow the verdict to one stuck worker, if its Python parent joins it and others of its kind still work."""
    inquiry, job, start = judgement.evidence.inquiry, judgement.evidence.job, judgement.evidence.start
    if not isinstance(start, Node) or start.wait.kind != "child" or len(start.wait.peers) != 1:
        return None
    child = job.main(start.wait.peers[0])
    if not child or start in inquiry.graph.dependencies(child).vertices:
        return None
    siblings = filter(None, map(job.main, job.children.get(start.pid, ())))
    alike = (sibling for sibling in siblings if sibling is not child and _task(sibling) == _task(child))
    return None if all(judge_thread(inquiry, sibling).is_stuck for sibling in alike) else judgement.about([child.pid])


def _task(main: Node) -> tuple[object, ...]:
    entry = main.stack.entry
    return (entry.file, entry.function) if entry else (main.process.name,)


def _in_pytest(job: Job) -> list[Node]:
    """Return the main threads that run tests or exit after them. Nothing but their own end is expected of those."""
    mains = ((job.main(pid), each.stage) for pid, each in job.processes.items() if not job.is_launcher(pid))
    return [main for main, stage in mains if main and stage and (stage.phase != "exit" or "exiting" in main.roles)]


def _or_stuck_test(whole: Judgement, tests: list[Judgement]) -> Judgement:
    """A test is stuck whatever its runner's parent does meanwhile. tox, for one, keeps polling."""
    if whole.is_stuck:
        return whole
    stalled = (test for test in tests if test.verdict == "stalled" and whole.verdict != "stalled")
    return next((test for test in tests if test.is_stuck), None) or next(stalled, whole)


def _stuck_cell(whole: Judgement) -> Judgement | None:
    """Judge the cells that a notebook's server has started, and does not wait for."""
    evidence = whole.evidence
    running = (node for node in evidence.job.nodes if "kernel" in node.roles and node.works_for)
    cells = (judge_thread(evidence.inquiry, node) for node in running if node not in evidence.dependencies.vertices)
    return next((cell.about(cell.pids) for cell in cells if cell.verdict in ALARMING), None)


def _matters(unit: Judgement) -> bool:
    evidence = unit.evidence
    if evidence.job.processes[unit.pids[0]].python:
        return not (unit.verdict == "idle" and evidence.resting and evidence.resting.source is Source.DESIGN)
    return evidence.is_recent(evidence.dependencies.last_progress)
