"""`report.json`: an incident as one flat JSON object, and back."""

import msgspec

from hangdoc.formats.valid_text import encoded
from hangdoc.model.diagnosis import Decision, Diagnosis, Incident
from hangdoc.model.environment import Environment
from hangdoc.model.errors import HangdocError
from hangdoc.model.leftovers import Leftover
from hangdoc.model.outcome import Outcome
from hangdoc.model.record import Record
from hangdoc.model.snapshot import Pace, Process, Snapshot

FORMAT = 1
LARGEST = 256 << 20


class Header(Record, frozen=True):
    format: int
    """Raised only by a change that an older hangdoc would misread. New keys may appear without that."""


class Extras(Record, frozen=True):
    environment: Environment = Environment()
    redacted: bool = False
    """Its secrets have been removed."""
    action: str = ""
    """Why the job was ended, or else the option that would have ended it. It is empty unless hangdoc watched it."""
    decisions: tuple[Decision, ...] = ()
    """For a replayed recording, the verdict and the action at each look."""
    outcome: tuple[Outcome, ...] = ()
    """What was done and when, oldest first. It is empty unless hangdoc watched the job and reported it."""


class _ProcessOutline(Record, frozen=True):
    pid: int
    name: str = ""
    command: tuple[str, ...] = ()
    host: str = ""
    pace: Pace | None = None


class _Outline(Diagnosis, frozen=True):
    """What a list of incidents needs. One pass over the file reads it, and skips the rest."""

    format: int = 0
    taken: str = ""
    processes: tuple[_ProcessOutline, ...] = ()
    leftovers: tuple[Leftover, ...] = ()
    environment: Environment = Environment()
    outcome: tuple[Outcome, ...] = ()


def to_json(incident: Incident) -> bytes:
    extras = Extras(incident.environment, incident.redacted, incident.action, incident.decisions, incident.outcome)
    parts = (Header(FORMAT), incident.diagnosis, extras, incident.snapshot)
    fields = {name: value for part in parts for name, value in msgspec.structs.asdict(part).items()}
    return msgspec.json.format(encoded(fields), indent=1) + b"\n"


def outline_from_json(data: bytes, name: str) -> Incident:
    """Return an incident with its diagnosis, but with only the names of its processes and none of their threads."""
    try:
        found = msgspec.json.decode(data, type=_Outline)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        found = None
    if not found or found.format != FORMAT:
        return from_json(data, name)  # It says what is wrong.
    processes = tuple(Process(**msgspec.structs.asdict(each)) for each in found.processes)
    snapshot = Snapshot(processes, taken=found.taken, leftovers=found.leftovers)
    return Incident(snapshot, found, found.environment, outcome=found.outcome)


def from_json(data: bytes, name: str = "the incident") -> Incident:
    if len(data) > LARGEST:
        raise HangdocError(f"{name} is larger than the {LARGEST >> 20} MiB that an incident may be")
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        version = msgspec.json.decode(data, type=Header).format
        if version > FORMAT:
            raise HangdocError(
                f"{name} is of format {version}, and this hangdoc reads format {FORMAT}; upgrade hangdoc"
            )
        extras = msgspec.json.decode(data, type=Extras)
        snapshot, diagnosis = msgspec.json.decode(data, type=Snapshot), msgspec.json.decode(data, type=Diagnosis)
    except msgspec.ValidationError as error:
        raise HangdocError(f"{name} is not a report that this hangdoc can read: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HangdocError(f"{name} is damaged or cut off ({error}); copy it again") from None
    return Incident(snapshot, diagnosis, *msgspec.structs.astuple(extras))
