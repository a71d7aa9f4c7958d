"""What hangdoc concludes from a snapshot."""

from typing import Literal

from msgspec.structs import replace

from hangdoc.model.culprit import Culprit
from hangdoc.model.environment import Environment
from hangdoc.model.outcome import Outcome
from hangdoc.model.record import Record
from hangdoc.model.snapshot import Snapshot
from hangdoc.model.test_runs import Stage

Verdict = Literal["working", "idle", "slow", "stalled", "hung", "deadlocked", "exited", "unknown"]
Certainty = Literal["proved", "matched", "suspected"]

BEYOND_WAKING: tuple[Verdict, ...] = ("hung", "deadlocked")
ALARMING: tuple[Verdict, ...] = ("stalled", *BEYOND_WAKING)
UNEXPLAINED = "unexplained"
"""The id and the family of the finding that only says who waits, where no signature fits."""


class Finding(Record, frozen=True):
    id: str
    family: str
    certainty: Certainty
    summary: str
    remedy: str
    links: tuple[str, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    library: str = ""
    """The installed package inside which the thread at fault waits."""


class Link(Record, frozen=True):
    """One thread on the way from the main thread to whatever it waits for."""

    pid: int
    tid: int | None
    who: str
    where: str
    waits: str
    culprit: Culprit | None = None
    awaits: tuple[int, ...] = ()
    """The threads that it is known to wait for."""
    alike: int = 1
    """How many threads with this stack and wait it stands for."""
    in_ring: bool = False
    task: bool = False
    """Whether it is an asyncio task, whose id `tid` then is."""


class Bystander(Record, frozen=True):
    """Something live in a job that is stuck, with the reason why it cannot wake the job."""

    pid: int
    who: str
    reason: str
    alike: int = 1
    """How many of its kind it stands for."""


class TimeSpent(Record, frozen=True):
    """One line in which the main thread's time goes."""

    where: str
    share: float
    before: float | None = None
    after: float | None = None
    """Like `before`, the seconds of each step that go there. Both are None unless the steps have become longer."""


class Diagnosis(Record, frozen=True):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    """The root cause comes first."""
    reason: str = ""
    stalled_for: float = 0.0
    stuck: tuple[int, ...] = ()
    """The processes whose trees the verdict is about: the root, or some children of a launcher."""
    partial: bool = False
    """Whether other children of the launcher are not stuck."""
    chain: tuple[Link, ...] = ()
    folded: int = 0
    """How many threads the chain leaves out."""
    ring: tuple[str, ...] = ()
    """A deadlock, as sentences."""
    ranks: str = ""
    notes: tuple[str, ...] = ()
    """Sentences on what the diagnosis itself had to leave out."""
    collect: str = ""
    """For a paste or a core, what to gather next."""
    fingerprint: str = ""
    """The same for one hang across runs, machines and thread counts. Empty where nothing is wrong."""
    key_frames: tuple[str, ...] = ()
    """The library functions by which others would have reported it."""
    tracker: str = ""
    """The GitHub repository of the library that it is stuck in, as `owner/name`."""
    spared_by: str = ""
    """For a `stalled` job, a sentence that names the thread or process because of which it is not called hung."""
    bystanders: tuple[Bystander, ...] = ()
    aside: bool = False
    """Whether the rest of the job goes on without what is stuck. Nothing is ended then."""
    interactive: bool = False
    """Whether it is about a notebook's kernel that no batch job waits for. Only `guard()` ends that."""
    longest_step: float | None = None
    """Seconds that the longest step took, if the job is in a loop whose pace is known."""
    device_may_work: bool = False
    """Whether a device may be busy with something other than a collective."""
    waits_unread: bool = False
    """Whether it is `stalled` only because the kernel does not show its waits, so that it may merely be asleep."""
    rule: str = ""
    """The id of the rule that gave the verdict, as in docs/verdicts.md."""
    fault: str = ""
    """The id of the fault that the wait is tied to, if the verdict rests on one."""
    still_works: bool = False
    """Whether it is `stalled` although work goes on that it may be waiting for. Nothing is ended then."""
    in_own_time: bool = False
    """Whether its own timeout is running, its back-off grows or an inner loop advances, so that `auto` leaves it."""
    slow_for: float = 0.0
    """Seconds since a `slow` job became so."""
    time_spent: tuple[TimeSpent, ...] = ()
    stage: Stage | None = None
    """The run of pytest that the stall is in."""
    stops_test: bool = False
    """Whether that run is among what is stuck. If not, only a process that a test has started is."""
    test: str = ""
    """Sentences that name the test, the fixture or the other stage of that run."""

    @property
    def fails_test(self) -> bool:
        """Whether, in place of the job's being ended, one test would first be told to fail."""
        return self.stops_test and self.stage is not None and self.stage.can_fail

    @property
    def why_nothing_ends_it(self) -> str:
        if self.waits_unread:
            return "its waits cannot be read here, so --kill-after ends it only with --progress or an overdue step"
        if self.still_works:
            return "it is not ended while that work goes on, unless --progress says what progress is"
        if self.aside:
            return "it is not ended while the rest of it goes on"
        return "only hangdoc.guard() ends an interactive notebook" if self.interactive else ""


class Decision(Record, frozen=True):
    """What hangdoc makes of one look in a recording."""

    at: float
    """Seconds since the watch began."""
    verdict: Verdict
    action: str
    """One of `wait`, `look again`, `report`, `fail test`, `end processes` and `end job`."""
    why: str = ""
    processes: tuple[int, ...] = ()
    """For `end processes`, the processes whose trees are to end."""
    recorded: str = ""
    """The verdict and the action of the live run, where they were different."""


class Incident(Record, frozen=True):
    snapshot: Snapshot
    diagnosis: Diagnosis
    environment: Environment = Environment()
    redacted: bool = False
    """Its secrets have been removed, and its Markdown and HTML also replace homes, users and hosts."""
    action: str = ""
    """Why the job was ended, or else the option that would have ended it. It is empty unless hangdoc watched it."""
    decisions: tuple[Decision, ...] = ()
    """For a replayed recording, the verdict and the action at each look."""
    outcome: tuple[Outcome, ...] = ()
    """What was done and when, oldest first. It is empty unless hangdoc watched the job and reported it."""

    def without_source(self) -> "Incident":
        return replace(self, snapshot=replace(self.snapshot, excerpts=()))
