"""Choose what a report leads with: the cause at the far end of the wait, and not the wait that shows first."""

from dataclasses import dataclass
from dataclasses import replace as with_fields

from msgspec.structs import replace

from hangdoc.diagnose.explain import errors
from hangdoc.diagnose.explain.far_ends import FarEnds
from hangdoc.diagnose.matching import wording
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.matching.matcher import MOST_FINDINGS, Match, Matcher, MatchScope
from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.threads.stacks import users_line
from hangdoc.diagnose.verdict.wakers import Waits
from hangdoc.model.culprit import Culprit
from hangdoc.model.diagnosis import Diagnosis, Finding
from hangdoc.model.snapshot import Event

ERROR_BEFORE = "error-before-stall"


@dataclass
class Explanation:
    findings: list[Finding]
    """The cause comes first. There are none if no signature fits and no error is suspected."""
    match: Match | None
    """The signature that the fingerprint is made from."""
    way: list[Node]
    """The threads that lead to the cause."""
    notes: list[str]

    @property
    def threads(self) -> list[Node]:
        return [*self.way, *(_named(self.match) if self.match else ())]


class Causes:
    def __init__(self, waits: Waits, scope: MatchScope, catalogue: Catalogue, outline: Diagnosis) -> None:
        self._waits, self._job, self._catalogue, self._outline = waits, waits.job, catalogue, outline
        self._awaited = [node for node in scope.nodes if node in scope.awaited]
        self._beyond = FarEnds(waits, scope, self._awaited[:1])
        self._ties = errors.ties(waits, scope, self._beyond.nodes) if self._awaited else {}
        self._scope = with_fields(scope, untied={event for event, tie in self._ties.items() if tie != "seen"})

    def explain(self) -> Explanation:
        matcher = Matcher(self._job, self._scope)
        matches = matcher.matches(self._catalogue)
        first = next(iter(matches), None)
        found = Explanation([self._finding(match) for match in matches], first, [], matcher.notes)
        if self._awaited and (not first or _passes_on(first)):
            self._look_further(found, matches)
        return found

    def with_errors(self, diagnosis: Diagnosis) -> Diagnosis:
        """Return the diagnosis with a word, in its first finding, on a recent error that this does not rest on."""
        event = self._recent_error("seen", "unknown", "none")
        if not (event and diagnosis.findings):
            return diagnosis
        first, *others = diagnosis.findings
        if first.certainty == "proved" or first.family == "dead-worker":
            return diagnosis
        summary = f"{first.summary} This error may have a part in it: {words.happened(event)}."
        return replace(diagnosis, findings=(replace(first, summary=summary), *others))

    def _look_further(self, found: Explanation, matches: list[Match]) -> None:
        """Put first whatever lies behind a finding that only says who waits."""
        symptom, far = found.match, self._beyond
        if symptom:
            far = FarEnds(self._waits, self._scope, _about(symptom), _named(symptom))
        deeper = self._matches_about(far.ends)
        failures = [match for match in (*deeper, *matches) if _tells_of_an_error(match)]
        causes = [match for match in deeper if not (match.signature.symptom or _rests_on_event(match))]
        if best := next((match for match in (*failures, *causes) if not match.stale), None):
            self._lead(found, best, far)
            return
        further = next((match for match in deeper if match.signature.symptom and far.ends[0] in _about(match)), None)
        if far.ends:
            self._follow(found, further, far)
        # An error with a weaker tie comes first only where nothing is seen to be stuck on something of its own.
        if further or not far.ends:
            if failures:
                self._lead(found, failures[0], far)
            elif (event := self._recent_error("unknown")) and not _shows_a_fault(found.match):
                found.findings.insert(0, self._suspicion(event, found.match))

    def _follow(self, found: Explanation, match: Match | None, far: FarEnds) -> None:
        """Tell of a far end that no signature gives a cause for. `match` says what it waits for in turn."""
        symptom, node = found.match, far.ends[0]
        found.way = far.way_to(node)
        if symptom and (symptom.stale or node in _named(symptom)):
            return
        if match and not (symptom and symptom.signature.family == match.signature.family):
            self._lead(found, match, far)
        elif symptom:
            first, name = found.findings[0], words.mention(self._job, node)
            if match:
                summary = f"{first.summary} {name} could end that wait, but is in one of the same kind."
                first = replace(first, summary=summary, culprits=_joined(first.culprits, (node.culprit,)))
            else:
                waiter, wait = words.mention(self._job, found.way[0]), words.waits(self._job, node)
                first = replace(
                    first,
                    certainty="suspected",
                    summary=f"{waiter} waits for {name}, which {wait}.{wording.whereabouts(self._job, node)}",
                    remedy=wording.advice(self._job, node),
                    links=(),
                    culprits=_joined((node.culprit,), first.culprits),
                )
            found.findings[0] = first

    def _matches_about(self, ends: list[Node]) -> list[Match]:
        """Return the matches whose first thread is one of these, the best first."""
        if not ends:
            return []
        nodes = list(dict.fromkeys([*ends, *self._scope.nodes]))
        scope = with_fields(self._scope, nodes=nodes, awaited={*ends, *self._scope.awaited})
        found = []
        for match in Matcher(self._job, scope).every_match(self._catalogue):
            if not match.signature.ring and (about := [node for node in _about(match) if node in ends]):
                found.append(with_fields(match, threads=match.threads | {match.signature.subject: about}))
        return sorted(found, key=lambda match: -match.priority)

    def _lead(self, found: Explanation, match: Match, far: FarEnds) -> None:
        finding, node = self._finding(match), _about(match)[0]
        if node in far.waiter_of:
            found.way = far.way_to(node)
            waiter = next((each for each in found.way[:-1] if each.stack.users), self._awaited[0])
            finding = replace(
                finding,
                summary=f"{finding.summary} That holds up {words.mention(self._job, waiter)}.",
                culprits=_joined(finding.culprits, (waiter.culprit,)),
            )
            # That a thread could end a wait does not prove that it was meant to.
            if node not in self._scope.awaited and not match.event:
                finding = replace(finding, certainty="suspected")
        # The first finding claimed that nobody was at work beyond its wait, which is now known to be wrong.
        others = found.findings[1:] if far.ends and found.match else found.findings
        found.findings = [finding, *(each for each in others if each.family != finding.family)][:MOST_FINDINGS]
        found.match = match

    def _finding(self, match: Match) -> Finding:
        found = wording.finding(self._job, self._scope, match)
        # That nothing will end a wait is known only of a job that is hung.
        if match.signature.symptom and self._outline.verdict == "stalled":
            return replace(found, certainty="suspected")
        return found

    def _recent_error(self, *ties: errors.Tie) -> Event | None:
        events = (event for event, tie in reversed(self._ties.items()) if tie in ties and event.kind in errors.ERRORS)
        return next((event for event in events if (event.age or 0) <= self._scope.recent), None)

    def _suspicion(self, event: Event, symptom: Match | None) -> Finding:
        node = _about(symptom)[0] if symptom else self._awaited[0]
        waiter = words.mention(self._job, node)
        summary = f"{words.happened(event)}. {waiter} may be waiting for what that cut short, though no tie was seen."
        remedy = "Mend that error. Pass errors on to whatever waits for the result, so that it fails too."
        culprits = _joined((users_line(event.pid, event.frames), node.culprit), ())
        return Finding(ERROR_BEFORE, "dead-worker", "suspected", summary, remedy, (), culprits)


def _about(match: Match) -> list[Node]:
    return match.threads.get(match.signature.subject, [])


def _named(match: Match) -> list[Node]:
    return [node for nodes in match.threads.values() for node in nodes]


def _tells_of_an_error(match: Match) -> bool:
    return _rests_on_event(match) and match.event is not None and match.event.kind not in errors.DEATHS


def _passes_on(match: Match) -> bool:
    """Return whether the cause may lie further on. An exit should not wait, whatever the others are doing."""
    return match.stale or (match.signature.symptom and not any("exiting" in node.roles for node in _about(match)))


def _shows_a_fault(match: Match | None) -> bool:
    return match is not None and match.signature.fault and not wording.assumes_a_thread(match)


def _rests_on_event(match: Match) -> bool:
    return match.signature.history is not None and not match.signature.history.optional


def _joined(first: tuple[Culprit | None, ...], second: tuple[Culprit | None, ...]) -> tuple[Culprit, ...]:
    distinct = {(each.file, each.line): each for each in (*first, *second) if each}
    return tuple(distinct.values())[: wording.MOST_CULPRITS]
