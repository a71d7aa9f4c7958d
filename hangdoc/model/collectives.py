"""What ranks have recorded or logged of their collectives."""

from typing import Literal

from hangdoc.model.record import Record

MOST_CALLS = 8
"""How many of a group's latest calls are kept, and how many from its oldest unfinished one on."""


class Call(Record, frozen=True, omit_defaults=True):
    """One rank's call of a collective."""

    number: int
    """Its sequence number, which is the same on every rank of the group."""
    operation: str = ""
    elements: int | None = None
    """The size of its input."""
    finished: bool = False
    assumed: bool = False
    """Whether `finished` is only assumed, because PyTorch does not follow this call to its end."""


class Transfer(Record, frozen=True, omit_defaults=True):
    """A send to one rank or a receive from it, which has not finished."""

    operation: Literal["send", "recv"]
    peer: int


class GroupRecord(Record, frozen=True, omit_defaults=True):
    """One rank's calls in one process group, oldest first."""

    name: str
    calls: tuple[Call, ...] = ()
    size: int | None = None
    members: tuple[int, ...] = ()
    """Its ranks, unless they are all those below `size`."""
    backend: str = ""
    """gloo and NCCL count their calls apart, even in a group that has both."""
    transfers: tuple[Transfer, ...] = ()
    earlier_calls: int = 0
    """The number of calls in a destroyed group whose name this one has taken."""

    @property
    def ranks(self) -> tuple[int, ...] | range:
        return self.members or range(self.size or 0)

    @property
    def waiting_in(self) -> Call | None:
        return next((call for call in self.calls if not call.finished), None)


class RankRecord(Record, frozen=True, omit_defaults=True):
    """What one rank's flight recorder holds. A group is left out if its calls may all have been overwritten."""

    groups: tuple[GroupRecord, ...]
    rank: int | None = None
    """It is set only where no process stands for the rank, as in a dump."""
    line: str = ""
    """In a dump, the user's line that made the rank's latest call, as `train.py:88`."""


class HangLine(Record, frozen=True, omit_defaults=True):
    """A message of a framework or a driver that tells of a hang. None of its free text is kept."""

    id: str
    """Which of the messages in `parse/hangs/messages.yaml` it is."""
    rank: int | None = None
    """The rank that printed it."""
    group: str = ""
    number: int | None = None
    """A collective's sequence number, or the code of an Xid error."""
    operation: str = ""
    elements: int | None = None
    enqueued: int | None = None
    completed: int | None = None
    named: tuple[int, ...] = ()
    """The ranks or tasks that it names as absent."""
    age: float | None = None
    """Seconds since it was printed. It is None if that was before the watch began."""


def kept_calls(calls: list[Call]) -> tuple[Call, ...]:
    """Return those of a group's calls, oldest first, that can bear on a hang."""
    oldest = next((index for index, call in enumerate(calls) if not call.finished), len(calls))
    around = calls[max(0, oldest - 1) : oldest + MOST_CALLS]
    return tuple(dict.fromkeys(sorted([*around, *calls[-MOST_CALLS:]], key=lambda call: call.number)))
