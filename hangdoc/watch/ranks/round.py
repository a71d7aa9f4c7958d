"""One round: every rank takes a snapshot, then, once all have, a second. The leader merges those and decides.

A round raises OSError if the shared folder cannot be used.
"""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from hangdoc.capture.connections import Connection
from hangdoc.diagnose.merge import Far, Merger, Socket
from hangdoc.model.diagnosis import Verdict
from hangdoc.model.snapshot import Snapshot
from hangdoc.watch.ranks.meeting import Meeting

POLL = 0.1
CAPTURE_PATIENCE = 90.0
HERE, FIRST, SECOND, AGAIN, DECISION = "here-", "first-", "second-", "again", "decision"
AGREES, OBJECTS = "agrees-", "objects-"


class Answer(msgspec.Struct):
    token: str
    ranks: list[int]
    snapshot: Snapshot
    connections: list[Connection] = []
    since_first: float = 0.0
    """Seconds between its two snapshots, on its own clock."""
    report: str = ""
    """For a rank that has ended, the folder of the report that already tells of that."""
    provisional: str = ""
    """The name of a report of its own, which the merged one replaces."""


class Decision(msgspec.Struct):
    headline: str
    place: str
    report: str = ""
    end: dict[str, list[int]] = {}
    """By token, the processes to end; an empty list is that rank's whole job."""
    verdict: Verdict = "exited"
    lasted: float = 0.0
    """The report's verdict, and the seconds for which that had held."""
    keeper: str = ""
    """The token of the rank that adds to the report what comes of it. That is one of those to end, if any is."""


class Gathered(msgspec.Struct):
    snapshot: Snapshot
    owners: dict[int, tuple[str, int]]
    """For each merged PID, the token of its rank and its PID there."""
    longest_gap: float
    earlier_report: str
    provisional: list[str]
    living: set[str]


class Patience(NamedTuple):
    """The seconds for which a round waits for a rank that has not shown itself."""

    for_any_rank: float
    for_a_watcher: float
    """For one whose watcher has signed in, or has yet to vote."""


class Round:
    def __init__(
        self, meeting: Meeting, path: Path, patience: Patience, limit: float, pause: Callable[[float], None]
    ) -> None:
        """It waits `limit` seconds at most for anything."""
        self._meeting, self._path, self._patience, self._pause = meeting, path, patience, pause
        self._files = meeting.files
        self._deadline = time.monotonic() + limit
        self._ranks: dict[str, list[int]] = {}
        self._firsts: set[str] = set()

    def say(self, kind: str, content: object) -> None:
        self._files.put(self._path / f"{kind}{self._meeting.token}", content)

    def await_firsts(self) -> None:
        self._await(FIRST)
        self._files.put(self._path / AGAIN, True)

    def await_again(self) -> bool:
        return self._until(lambda: AGAIN in self._names()) and DECISION not in self._files.names_in(self._path)

    def await_decision(self) -> Decision | None:
        self._until(lambda: DECISION in self._names())
        return self._files.get(self._path / DECISION, Decision)

    def decide(self, decision: Decision) -> None:
        self._files.put(self._path / DECISION, decision)
        for name in self._names():
            if name.startswith((HERE, FIRST, SECOND)):
                self._files.remove(self._path / name)

    def agree(self, decision: Decision, agrees: bool) -> bool:
        """Vote, and return whether no rank that is to end has moved. None may end before all have looked."""
        self.say(AGREES if agrees else OBJECTS, True)
        self._deadline = time.monotonic() + self._patience.for_a_watcher
        self._until(lambda: bool(self._tokens(OBJECTS)) or decision.end.keys() <= self._tokens(AGREES))
        return agrees and not self._tokens(OBJECTS)

    def gather(self) -> Gathered:
        """Merge the ranks' second snapshots.

        Their sockets are paired only if every rank took its first snapshot before any took its second, since only
        then do they all vouch for the same moment.
        """
        self._await(SECOND)
        files = [self._path / f"{SECOND}{token}" for token in sorted(self._tokens(SECOND))]
        merger, answers, seen = Merger(), [], list[int]()
        for answer in chain(filter(None, (self._files.get(file, Answer) for file in files)), last_words(self._meeting)):
            if not (answer.snapshot.ended and set(answer.ranks) & set(seen)):
                merger.add(answer.snapshot)
                seen += answer.ranks
                answers.append(msgspec.structs.replace(answer, snapshot=Snapshot(ended=answer.snapshot.ended)))
        vouched = all(answer.token in self._firsts or answer.snapshot.ended for answer in answers)
        complete = vouched and sorted(seen) == list(range(self._meeting.size))
        return Gathered(
            merger.snapshot(_pair(answers) if complete else None),
            {
                new: (answer.token, old)
                for answer, pids in zip(answers, merger.pids, strict=True)
                for old, new in pids.items()
            },
            max((answer.since_first for answer in answers), default=0),
            next((answer.report for answer in answers if answer.report), ""),
            [name for answer in answers if (name := answer.provisional) and "/" not in name and name[0] != "."],
            {answer.token for answer in answers if not answer.snapshot.ended},
        )

    def _await(self, kind: str) -> None:
        """Wait until all ranks have written this kind of file, or none has written anything for a while."""
        activity, quiet_since = 0, time.monotonic()

        def enough() -> bool:
            nonlocal activity, quiet_since
            names, gone = self._names(), self._meeting.gone()
            if len(names) + len(gone) != activity:
                activity, quiet_since = len(names) + len(gone), time.monotonic()
            for file in (*(self._path / name for name in names if name.startswith(HERE)), *gone):
                token = file.name.partition("-")[2]
                if token not in self._ranks:
                    self._ranks[token] = self._ranks_in(file)
            done = self._tokens(kind, names) | {file.name.partition("-")[2] for file in gone}
            if kind == FIRST:
                self._firsts = done
            covered = {rank for token in done for rank in self._ranks.get(token, ())}
            busy, waited = self._ranks.keys() - done, time.monotonic() - quiet_since
            if len(covered) >= self._meeting.size:
                return True
            if busy:
                return waited >= CAPTURE_PATIENCE
            if kind != FIRST or waited >= self._patience.for_a_watcher:
                return True
            return waited >= self._patience.for_any_rank and self._meeting.signed_in() <= done

        self._until(enough, share=0.45)

    def _ranks_in(self, file: Path) -> list[int]:
        if file.name.startswith(HERE):
            return self._files.get(file, list[int]) or []
        answer = self._files.get(file, Answer)
        return answer.ranks if answer else []

    def _names(self) -> list[str]:
        return self._files.names_in(self._path)

    def _tokens(self, kind: str, names: list[str] | None = None) -> set[str]:
        return {name.removeprefix(kind) for name in names or self._names() if name.startswith(kind)}

    def _until(self, condition: Callable[[], bool], share: float = 1.0) -> bool:
        deadline = time.monotonic() + (self._deadline - time.monotonic()) * share
        while not condition():
            if time.monotonic() >= deadline:
                return False
            self._pause(POLL)
        return True


def last_words(meeting: Meeting) -> Iterator[Answer]:
    return filter(None, (meeting.files.get(file, Answer) for file in meeting.gone()))


def _pair(answers: list[Answer]) -> dict[int, Far]:
    """Return, for each answer, which of its sockets lead to another rank."""
    sockets = {
        (each.near, each.far): Socket(part, each.pid, each.name)
        for part, answer in enumerate(answers)
        for each in answer.connections
        if each.near
    }
    found = {}
    for part, answer in enumerate(answers):
        others = {each: sockets.get((each.far, each.near)) for each in answer.connections}
        loose = {each.pid for each, other in others.items() if not other and not each.harmless}
        ends = {Socket(part, each.pid, each.name): other for each, other in others.items() if other}
        found[part] = Far(ends, {each.pid for each in answer.connections} - loose)
    return found
