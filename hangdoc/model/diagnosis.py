"""What hangdoc concludes from a snapshot."""

from typing import Literal

from hangdoc.model.culprit import Culprit
from hangdoc.model.environment import Environment
from hangdoc.model.record import Record
from hangdoc.model.snapshot import Snapshot

Verdict = Literal["working", "idle", "stalled", "hung", "deadlocked", "exited", "unknown"]
Certainty = Literal["proved", "matched", "suspected"]

BEYOND_WAKING: tuple[Verdict, ...] = ("hung", "deadlocked")
ALARMING: tuple[Verdict, ...] = ("stalled", *BEYOND_WAKING)


class Finding(Record, frozen=True):
    id: str
    family: str
    certainty: Certainty
    summary: str
    remedy: str
    links: tuple[str, ...] = ()
    culprits: tuple[Culprit, ...] = ()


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


class Diagnosis(Record, frozen=True):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    """The root cause first."""
    reason: str = ""
    stalled_for: float = 0.0
    stuck: tuple[int, ...] = ()
    """The processes whose trees the verdict is about: the root, or some children of a launcher."""
    partial: bool = False
    """Other children of the launcher are not stuck."""
    chain: tuple[Link, ...] = ()
    folded: int = 0
    """How many threads the chain leaves out."""
    ring: tuple[str, ...] = ()
    """A deadlock, as sentences."""
    ranks: str = ""
    notes: tuple[str, ...] = ()
    """What the diagnosis itself had to leave out."""
    collect: str = ""
    """For a paste or a core, what to gather next."""
    fingerprint: str = ""
    """The same for one hang across runs, machines and thread counts. Empty where nothing is wrong."""
    key_frames: tuple[str, ...] = ()
    """The library functions by which others would have reported it."""
    tracker: str = ""
    """The GitHub repository of the library that it is stuck in, as `owner/name`."""


class Incident(Record, frozen=True):
    snapshot: Snapshot
    diagnosis: Diagnosis
    environment: Environment = Environment()
    redacted: bool = False
    """Its secrets have been removed, and its Markdown and HTML also replace homes, users and hosts."""
