"""What was done about an incident, and what became of the job."""

from typing import Literal

from hangdoc.model.record import Record

OutcomeKind = Literal["reported", "ended", "restarted", "failed a test", "went on", "exited"]


class Outcome(Record, frozen=True):
    """One thing that was done about an incident, or that the job did after it."""

    what: OutcomeKind
    """`went on` and `exited` are the job's own doing, or a third party's. The others are hangdoc's."""
    when: str
    """In ISO 8601 and UTC."""
    detail: str = ""
    """For `failed a test`, the test's name. Otherwise, sentences for a person."""
    seconds_lost: float = 0.0
    """The time that the stall or the slowdown had cost by then."""
