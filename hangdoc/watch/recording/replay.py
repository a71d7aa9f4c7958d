"""Play a recording back through the tracker, the verdict rules and the policy of this hangdoc."""

import gzip
import zlib
from collections.abc import Iterator
from typing import Any, Union

import msgspec
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.model.diagnosis import Decision, Incident
from hangdoc.model.environment import Environment
from hangdoc.model.errors import HangdocError
from hangdoc.model.look import Observation
from hangdoc.model.snapshot import Snapshot
from hangdoc.track.tracker import Tracker
from hangdoc.watch.case import Case, Step
from hangdoc.watch.recording.entries import FORMAT, Closed, Decided, Entry, Header, PartEnded, Surroundings

LONGEST_LINE = 256 << 20


class _Version(msgspec.Struct):
    format: int


def replay(path: str, catalogue: Catalogue) -> Incident:
    """Return every decision over time, with the last incident that would be reported, or else the job's last state.

    Raises HangdocError for a recording that is damaged or of a later format.
    """
    playback = _Playback(catalogue)
    for number, entry in enumerate(read(path), start=1):
        try:
            playback.add(entry)
        except LookupError:
            raise _damaged(path, number, "it does not fit the lines before it") from None
    return playback.incident(path)


def read(path: str) -> Iterator[Entry | Observation]:
    """Yield the lines of a recording, up to the cut if it has one."""
    kinds: Any = Union[(*Entry.__subclasses__(), *Observation.__subclasses__())]
    decoder, number = msgspec.json.Decoder(kinds), 1
    try:
        with gzip.open(path) as file:
            while (line := file.readline(LONGEST_LINE)).endswith(b"\n"):
                if number == 1 and (version := msgspec.json.decode(line, type=_Version).format) > FORMAT:
                    raise HangdocError(
                        f"{path} is a recording of format {version}, and this hangdoc reads {FORMAT}; upgrade hangdoc"
                    )
                yield decoder.decode(line)
                number += 1
    except EOFError:
        return
    except (gzip.BadGzipFile, zlib.error, msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise _damaged(path, number, str(error)) from None
    except OSError as error:
        raise HangdocError(f"cannot read {path}: {error.strerror}") from None


def _damaged(path: str, line: int, problem: str) -> HangdocError:
    return HangdocError(f"the recording {path} is damaged near line {line} ({problem}); copy it again")


class _Playback:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._case: Case | None = None
        self._redacted = False
        self._environment = Environment()
        self._decisions: list[Decision] = []
        self._reported: tuple[Snapshot, str] | None = None
        self._last: Snapshot | None = None
        self._closed: Closed | None = None

    def add(self, entry: Entry | Observation) -> None:
        """Raises LookupError for a line that speaks of something that no earlier line has shown."""
        if isinstance(entry, Header):
            tracker = Tracker(entry.root, entry.stall, entry.host, entry.command)
            self._case, self._redacted = Case(tracker, entry.settings, self._catalogue), entry.redacted
        elif not self._case:
            raise LookupError("a header")
        elif isinstance(entry, Observation):
            self._case.add(entry)
        elif isinstance(entry, Decided):
            self._note(self._case, self._case.decide(entry.ranks, entry.agreement), entry)
        elif isinstance(entry, PartEnded):
            self._case.note_part_ended(entry.at)
        elif isinstance(entry, Surroundings):
            self._environment = entry.environment
        elif isinstance(entry, Closed):
            self._closed = entry

    def incident(self, path: str) -> Incident:
        snapshot, action = self._reported or (self._last, "")
        if not snapshot:
            how = "is over" if self._closed else "is cut off or damaged"
            raise HangdocError(f"the recording {path} {how} before its first look at the job")
        if not self._closed:
            gap = "The recording is cut off or damaged at its end, as when hangdoc is killed. It was read up to there."
            snapshot = replace(snapshot, gaps=(*snapshot.gaps, gap))
        elif self._closed.early:
            snapshot = replace(snapshot, gaps=(*snapshot.gaps, f"The recording ends early: {self._closed.early}."))
        diagnosis = diagnose(snapshot, self._catalogue)
        return Incident(snapshot, diagnosis, self._environment, self._redacted, action, tuple(self._decisions))

    def _note(self, case: Case, step: Step, live: Decided) -> None:
        diagnosis, action = step.diagnosis, step.action
        if action.kind == "report":
            self._reported = case.tracker.snapshot(curves=True), action.why
        elif not self._reported:
            self._last = case.tracker.snapshot() if case.tracker.has_ended else case.assess().job.snapshot
        same = (diagnosis.verdict, action.kind, action.processes) == (
            live.verdict,
            live.action.kind,
            live.action.processes,
        )
        self._decisions.append(
            Decision(
                at=round(case.tracker.timeline.now, 3),
                verdict=diagnosis.verdict,
                action=action.kind,
                why=action.why or diagnosis.reason,
                processes=action.processes,
                recorded="" if same else f"{live.verdict}, {live.action.kind}",
            )
        )
