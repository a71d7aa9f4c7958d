"""Decides which failure each line of a log belongs to."""

from collections.abc import Iterator

from hangdoc.formats.units import parse_size
from hangdoc.model.memory import OomEvent
from hangdoc.parse.oom.draft import Draft, Dump, describe, same_request
from hangdoc.parse.oom.patterns import Report, captured, patterns
from hangdoc.parse.text.clean import Line

MAX_EVENTS = 100
_KEEP_OLDEST = 20
_MAX_MESSAGE = 500
_MAX_DEVICES = 64
_REACH = 1000
"""The most lines from an allocator's complaint to the end of the traceback that it causes."""
NEAR = 60
"""Lines within which a detail belongs to a failure, or a kill to a warning."""
_TERMINAL_WIDTHS = range(40, 250)
_MAX_JOININGS = 16
_ONE_RUNTIME = {"tensorflow", "xla"}


class Ledger:
    def __init__(self) -> None:
        self.failures = 0
        self.dropped = 0
        self.other_shortage = ""
        """What the latest ResourceExhaustedError that was not about memory was about."""
        self._drafts: list[Draft] = []
        self._device_limits: dict[str, int] = {}
        self._kills_explained_until = 0

    def events(self) -> list[OomEvent]:
        return [draft.event(self._device_limits) for draft in self._drafts]

    def read(self, line: Line, number: int, finished: bool = True) -> bool:
        """Takes in one line, and says whether it was about a failure."""
        known = patterns()
        for pattern in known.dump:
            if match := pattern.search(line.text):
                # The last number of a log that was cut off may have lost digits.
                return finished and self._read_dump(captured(match), line, number)
        if any(pattern.match(line.text) for pattern in known.ignore):
            return False
        if known.other_kill.search(line.text):
            self._kills_explained_until = number + _REACH
        for report in known.reports:
            if match := report.pattern.search(line.text):
                if report.presumed and report.stage == "kill" and number <= self._kills_explained_until:
                    return False
                device = {"device": report.device} if report.device else {}
                self._read_report(report, device | _facts(line.text) | captured(match), line, number)
                return not self._withdraws(self._drafts[-1], line)
        if (match := known.device_limit.search(line.text)) and len(self._device_limits) < _MAX_DEVICES:
            self._device_limits[match["device"]] = parse_size(match["limit"])
        return self._read_detail(line, number)

    def _read_detail(self, line: Line, number: int) -> bool:
        draft = max(self._recent(line, number, NEAR), key=lambda draft: draft.last_line, default=None)
        if draft is None or draft.severity == "warning":
            return False
        if self._withdraws(draft, line):
            return False
        if draft.wrapped:
            _unwrap(draft, line.text)
        if patterns().chained.search(line.text):
            draft.chained = True
        elif facts := _facts(line.text):
            draft.add(facts)
        elif not (draft.is_bare and line.text.startswith('File "')):  # Its message comes below the op's frames.
            return False
        draft.last_line = number
        return True

    def _withdraws(self, draft: Draft, line: Line) -> bool:
        """Drop a failure if this line shows that something other than memory has run short, and say whether it did."""
        found = patterns().other_shortage.search(line.text) if draft.is_bare else None
        if not found or line.text.startswith('File "'):
            return False
        self._drafts = [each for each in self._drafts if each is not draft]
        self.failures, self.other_shortage = self.failures - 1, found[0]
        return True

    def _read_dump(self, facts: dict[str, str], line: Line, number: int) -> bool:
        dumping = [d for d in self._recent(line, number, _REACH) if d.dump or "allocator" in d.stages]
        draft = next((d for d in dumping if not (d.dump and d.dump.already_has(facts))), None)
        if draft is None or (draft is not dumping[0] and draft.dump is None and "kernel" in draft.stages):
            if "limit" in facts or "in_use" in facts:
                return False
            draft = self._open("tensorflow", line, number)
            draft.message = line.text[:_MAX_MESSAGE]
        elif draft is not dumping[0] and draft.source == dumping[0].source:
            for mixed in (draft, dumping[0]):
                mixed.dump = mixed.dump or Dump()
                mixed.dump.mixed = True
        draft.dump = draft.dump or Dump()
        draft.dump.add(facts)
        draft.wrapped = ()
        draft.last_line = number
        return True

    def _read_report(self, report: Report, facts: dict[str, str], line: Line, number: int) -> None:
        if report.stage == "warning":
            draft = self._same_warning(report, facts, line, number)
        elif report.stage == "kill":
            draft = self._same_kill(report, facts, line, number)
        else:
            self.failures += 1
            draft = self._same_failure(report, facts, line, number)
        draft = draft or self._open(report.library, line, number)
        if draft.stages <= {"warning"} or (draft.presumed and not report.presumed):
            draft.library, draft.presumed, draft.message = report.library, report.presumed, line.text[:_MAX_MESSAGE]
        if report.stage != "warning" and "warning" in draft.stages:
            draft.stages, draft.repeats = set(), 1
            if report.stage != "kill":
                draft.facts.pop("device", None)  # The failure's own lines name it more exactly.
        if report.stage == "exception":
            if related(draft.library, report.library) and report.library != "cuda":
                draft.library = report.library
            draft.chained = bool(patterns().chained.search(line.text))
        elif _names_the_runtime(draft, report):
            draft.library = report.library
        if draft.source is None:
            draft.source, draft.rank = line.source, line.rank
        draft.stages.add(report.stage)
        draft.witnesses.add(report.library)
        draft.wrapped = (line.text,) if report.stage != "kill" and len(line.text) in _TERMINAL_WIDTHS else ()
        draft.add(facts)
        draft.last_line = number

    def _same_warning(self, report: Report, facts: dict[str, str], line: Line, number: int) -> Draft | None:
        """Return the run of warnings that this one continues, if any. A run is one event, with the largest request."""
        draft = next(self._recent(line, number, _REACH), None)
        if draft is None or draft.severity != "warning" or draft.facts.get("allocator") != facts.get("allocator"):
            return None
        draft.repeats += 1
        if (describe(facts).requested_bytes or 0) > (describe(draft.facts).requested_bytes or 0):
            draft.facts.clear()
        else:
            facts.clear()
        return draft

    def _same_kill(self, report: Report, facts: dict[str, str], line: Line, number: int) -> Draft | None:
        """Return the kill or the warning that this report of a kill belongs to, if any.

        The kernel, the shell and the scheduler each tell of one kill, after the warning that led to it.
        """
        for draft in self._recent(line._replace(source=None), number, _REACH):
            if draft.severity != "kill":
                return draft if draft.severity == "warning" and number - draft.last_line <= NEAR else None
            # Between the kernel's lines stands a table of every process.
            near = report.library == "kernel" or number - draft.last_line <= NEAR
            another = draft.facts.get("process", facts.get("process")) != facts.get(
                "process", draft.facts.get("process")
            )
            return draft if near and not another and not (report.first and report.library in draft.witnesses) else None
        return None

    def _same_failure(self, report: Report, facts: dict[str, str], line: Line, number: int) -> Draft | None:
        told = describe(facts)
        for draft in self._recent(line, number, _REACH):
            if draft.severity == "kill":
                break
            known = describe(draft.facts)
            if draft.severity == "warning":
                if None not in (known.requested_bytes, told.requested_bytes) and same_request(known, told):
                    return draft
            elif _continues(draft, report, number) and same_request(known, told):
                return draft
            elif "exception" in draft.stages and report.stage != "echo":
                break
        return None

    def _recent(self, line: Line, number: int, reach: int) -> Iterator[Draft]:
        """The failures that the line's process may have written, newest first."""
        for draft in reversed(self._drafts):
            if number - draft.last_line <= reach and (
                line.source == draft.source or None in (line.source, draft.source)
            ):
                yield draft

    def _open(self, library: str, line: Line, number: int) -> Draft:
        if len(self._drafts) >= MAX_EVENTS:
            warnings = (index for index, draft in enumerate(self._drafts) if draft.severity == "warning")
            del self._drafts[next(warnings, _KEEP_OLDEST)]
            self.dropped += 1
        self._drafts.append(Draft(library, line.source, line.rank, number))
        return self._drafts[-1]


def _continues(draft: Draft, report: Report, number: int) -> bool:
    """Whether one failure would print this kind of line after those that it has printed."""
    if report.stage == "exception" and draft.chained:
        return True
    if not related(draft.library, report.library):
        return _names_the_runtime(draft, report) and number - draft.last_line <= NEAR
    if report.stage == "allocator":
        return False
    if report.stage == "kernel":
        return not draft.stages & {"kernel", "exception"}
    if report.stage == "exception" and "exception" in draft.stages:
        # A second failure would have made the runtime complain a second time.
        return bool(draft.stages & {"allocator", "kernel"}) or (draft.library == "c++" and number - draft.last_line < 3)
    return True


def _names_the_runtime(draft: Draft, report: Report) -> bool:
    """Whether the failure was put down to TensorFlow only for words that this line's runtime prints too."""
    return draft.stages == {report.shares} and (report.shares == "allocator" or draft.is_bare)


def related(library: str | None, other: str | None) -> bool:
    """Return whether messages from these two libraries may be about the same failure."""
    pair = {library, other}
    return len(pair) == 1 or None in pair or pair <= _ONE_RUNTIME or ("cuda" in pair and "python" not in pair)


def _unwrap(draft: Draft, text: str) -> None:
    """Reads a line as the rest of a message that a terminal broke, within a word or between two."""
    joinings = tuple(start + gap + text for start in draft.wrapped for gap in ("", " "))
    for joined in joinings:
        # A line may end in `requested by op`, with no name.
        draft.add({name: value for name, value in _facts(joined).items() if name != "op"})
    draft.wrapped = joinings if len(text) in _TERMINAL_WIDTHS and len(joinings) < _MAX_JOININGS else ()


def _facts(text: str) -> dict[str, str]:
    facts: dict[str, str] = {}
    for pattern in patterns().facts:
        if match := pattern.search(text):
            facts = captured(match) | facts
    return facts
