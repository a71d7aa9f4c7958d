"""The one place where a verdict is given. The first rule that holds decides; docs/verdicts.md has the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from hangdoc.diagnose.threads.ages import youngest
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.threads.words import who
from hangdoc.diagnose.verdict.deadlines import LONGEST_WAIT, Deadline
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.diagnose.verdict.graph import Origin
from hangdoc.diagnose.verdict.slowness import Slowness
from hangdoc.diagnose.verdict.whole_job import JobEvidence
from hangdoc.formats.units import format_duration
from hangdoc.model.diagnosis import Verdict

E = TypeVar("E")


@dataclass(frozen=True)
class Rule(Generic[E]):
    id: str
    verdict: Verdict
    holds: Callable[[E], object]
    reason: Callable[[E], str] | str = ""
    quiet: Callable[[E], float | None] = field(default=lambda evidence: evidence.quiet)
    """Seconds without progress, as this rule counts them."""
    still_works: bool = False
    """Whether work goes on that the job may be waiting for, so that nothing ends it."""
    aside: bool = False
    """Whether the rest of the job goes on without what is stuck, so that nothing ends it."""

    def reason_for(self, evidence: E) -> str:
        return self.reason if isinstance(self.reason, str) else self.reason(evidence)


def says(e: Evidence, origin: Origin | Deadline | None) -> str:
    if not origin:
        return ""
    return f"{who(e.job, origin.node)} {origin.why}" if origin.node else origin.why


def _is_long(e: Evidence, seconds: float | None) -> bool:
    return (seconds or 0) >= LONGEST_WAIT * e.stall


def _last_progress(nodes: list[Node]) -> float | None:
    return youngest(node.last_progress for node in nodes)


def _stranger_computed(e: Evidence) -> float | None:
    nodes = e.inquiry.with_strangers.dependencies(e.start).nodes
    return youngest(node.thread.activity.computed for node in nodes if not node.thread.activity.spinning)


def _nothing_left(e: Evidence) -> str:
    return "it is exiting after it ran out of memory" if e.awaits_exit else "nothing is left that could wake it"


def _jammed_for(e: JobEvidence) -> float:
    return e.jam.quiet if e.jam else 0


OF_A_MAIN_THREAD: tuple[Rule[Evidence], ...] = (
    Rule("ring", "deadlocked", lambda e: e.ring_is_proved and not e.deadline, "its threads wait for each other"),
    Rule(
        "overdue-step",
        "stalled",
        lambda e: e.overdue and e.overdue.quiet_for >= e.stall and not e.missing_peer,
        lambda e: f"its step is overdue, and {who(e.job, e.overdue.node)} only {e.overdue.how}" if e.overdue else "",
        quiet=lambda e: e.overdue and e.overdue.quiet_for,
    ),
    Rule(
        "long-exit",
        "stalled",
        lambda e: e.stall and _is_long(e, e.exiting_for) and (e.moves or (e.quiet < e.stall and not e.resting)),
        lambda e: (
            f"its exit, after it ran out of memory, is still going on after {format_duration(e.exiting_for or 0)}"
        ),
        still_works=True,
    ),
    Rule("moves", "working", lambda e: e.moves),
    Rule("polls-in-vain", "stalled", lambda e: e.sleeps_in_a_known_loop, "it polls for something that has not come"),
    Rule("rests", "idle", lambda e: e.resting, lambda e: says(e, e.resting)),
    Rule("has-moved", "working", lambda e: e.quiet < e.stall),
    Rule("steps", "working", lambda e: e.wakers and e.since_step < e.stall, quiet=lambda e: e.since_step),
    Rule(
        "parked-beside-work",
        "working",
        lambda e: e.is_recent(_last_progress(e.beside_parked)),
        "its main thread is parked, and the others make progress",
        quiet=lambda e: _last_progress(e.beside_parked),
    ),
    Rule("parked", "idle", lambda e: e.beside_parked, "its main thread is parked, and the others wait for work"),
    Rule(
        "peer-missing",
        "stalled",
        lambda e: e.wakers and e.missing_peer,
        lambda e: f"{who(e.job, e.device_waiter or e.awaited[0])} waits for its device, and {e.missing_peer}",
        quiet=lambda e: e.since_step,
    ),
    Rule(
        "device",
        "working",
        lambda e: e.wakers and e.device_waiter,
        lambda e: f"it has waited for its device for {format_duration(e.quiet)}, as for one long kernel",
        quiet=lambda _: 0,
    ),
    Rule(
        "long-polled-work",
        "stalled",
        lambda e: e.wakers and e.is_recent(e.polled_work) and _is_long(e, e.quiet),
        "other threads work, but what could wake it only polls",
        still_works=True,
    ),
    Rule("polled-work", "working", lambda e: e.wakers and e.is_recent(e.polled_work), quiet=lambda e: e.polled_work),
    Rule(
        "stranger-works",
        "working",
        lambda e: e.strangers and e.is_recent(_stranger_computed(e)) and (e.wakers or not e.fault),
        quiet=_stranger_computed,
    ),
    Rule(
        "waker",
        "stalled",
        lambda e: e.wakers,
        lambda e: f"it may yet continue: {says(e, e.wakers[0])}",
        quiet=lambda e: e.since_step,
    ),
    Rule(
        "deadline",
        "stalled",
        lambda e: e.deadline,
        lambda e: f"the job has a deadline of its own: {says(e, e.deadline)}",
    ),
    Rule("nothing-live", "hung", lambda e: not (e.strangers or e.users_beside), _nothing_left),
    Rule("no-fault", "stalled", lambda e: not e.fault, "nothing was seen that could wake it, nor anything to go wrong"),
    Rule(
        "stranger",
        "stalled",
        lambda e: e.strangers and not _is_long(e, e.quiet),
        lambda e: f"only a library's thread might still unblock it: {says(e, e.strangers[0])}",
    ),
    Rule("fault", "hung", lambda _: True, _nothing_left),
)

OF_THE_JOB: tuple[Rule[JobEvidence], ...] = (
    Rule(
        "progress-missing",
        "stalled",
        lambda e: e.lacks_mark,
        "what --progress or --progress-file looks for has not appeared",
        quiet=lambda e: e.lacks_mark,
    ),
    Rule(
        "server-ring",
        "deadlocked",
        lambda e: e.beyond_waking == "deadlocked",
        "its requests wait, and so do the threads that serve them, for each other",
        quiet=_jammed_for,
    ),
    Rule(
        "server-fault",
        "hung",
        lambda e: e.beyond_waking,
        "its requests wait, and nothing is left that could wake what serves them",
        quiet=_jammed_for,
    ),
    Rule(
        "request-stuck",
        "stalled",
        lambda e: e.jam and not e.jam.others_go_on,
        "it has requests in hand, and what serves them only waits, polls or spins",
        quiet=_jammed_for,
    ),
    Rule(
        "side-ring",
        "deadlocked",
        lambda e: e.ring_is_proved,
        "some of its threads wait for each other, and the rest goes on",
        aside=True,
    ),
    Rule(
        "side-ring-suspected",
        "stalled",
        lambda e: e.ring_is_suspected,
        lambda e: f"some of its {e.members} seem to wait for each other, and the rest goes on",
        aside=True,
    ),
    Rule(
        "side-request",
        "stalled",
        lambda e: e.jam and e.is_calm,
        "a request is stuck, and others can still be served",
        aside=True,
    ),
)
"""These take the place of the verdict on the main threads. Each says itself where it does not apply."""

OF_A_JOB_THAT_MOVES: tuple[Rule[Slowness], ...] = (
    Rule("endless-computing", "slow", lambda s: s.endless, "it goes on computing, and shows no other progress"),
    Rule("straggler", "slow", lambda s: s.straggler, "one rank keeps the others waiting"),
    Rule("slower-steps", "slow", lambda s: s.slowed, "its steps have become several times longer"),
)
"""These come last, and take the place only of `working` and `idle`, so they never hide a graver verdict."""
