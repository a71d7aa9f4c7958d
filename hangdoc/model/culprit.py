"""The place that a finding or a failed allocation is traced to."""

from hangdoc.model.record import Record


class Culprit(Record, frozen=True):
    """A line of the user's own code, in one process."""

    pid: int
    file: str
    line: int | None
    function: str
