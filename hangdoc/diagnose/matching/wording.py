"""Put a match into words: its summary, the remedy that is open to the user, and the lines that it blames."""

import re

from hangdoc.diagnose.matching import links
from hangdoc.diagnose.matching.matcher import Match, MatchScope
from hangdoc.diagnose.threads import libraries, ops, words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.stacks import culprit, users_frames, users_line
from hangdoc.formats.units import format_duration
from hangdoc.libraries.known import library_named
from hangdoc.model.culprit import Culprit
from hangdoc.model.diagnosis import UNEXPLAINED, Finding

PLACEHOLDER = re.compile(r"\{([a-z0-9_-]+)(\.detail|\.lock|\.op)?}")
PLACE_OF_THREAD = re.compile(r", (?:as )?in \{([a-z0-9_-]+)}")
MOST_CULPRITS = 5


def finding(job: Job, scope: MatchScope, match: Match) -> Finding:
    signature = match.signature
    node = _at_fault(scope, match)
    library = libraries.library_name(node) if node else ""
    keeper = library or (libraries.lock_keeper(node) if node else "")
    remedy = signature.library_remedy if library and signature.library_remedy else signature.remedy
    summary, remedy = (_fill(job, text, match, keeper) for text in (signature.summary, remedy))
    way_round = library_named(keeper).ways_round.get(signature.family, "") if keeper else ""
    if node and library:
        summary += _whose(job, node, library)
        remedy = f"{way_round} {remedy}".strip()
    elif way_round and signature.library_remedy:  # The lock is a standard module's, so neither remedy is the user's.
        remedy = way_round
    certainty = "suspected" if match.stale or assumes_a_thread(match) else signature.certainty
    culprits, relevant = _culprits(scope, match), links.relevant(scope, match)
    return Finding(signature.id, signature.family, certainty, summary, remedy, relevant, culprits, library)


def assumes_a_thread(match: Match) -> bool:
    """Return whether a symptom's summary speaks of a thread that was not seen."""
    names = (name for name, _ in PLACEHOLDER.findall(match.signature.summary))
    return match.signature.symptom and any(match.threads.get(name) == [] for name in names)


def unexplained(job: Job, awaited: list[Node], stalled_for: float) -> Finding:
    """Return a finding that claims no cause: who waits, on what, since when, and what to try next.

    `awaited` are the main thread and those that it waits for, nearest first.
    """
    node = next((each for each in reversed(awaited) if each.stack.users), awaited[0])
    place = f", in {words.mention(job, node)}," if node.stack.users else ""
    since = f", and has made no progress for {format_duration(stalled_for)}" if stalled_for else ""
    summary = f"No known cause fits. {words.who(job, node)}{place} {words.waits(job, node)}{since}."
    summary += whereabouts(job, node)
    if node is not awaited[0]:
        summary += f" That holds up {words.mention(job, awaited[0])}."
    culprits = tuple(dict.fromkeys(filter(None, (each.culprit for each in (node, awaited[0])))))
    library = libraries.library_name(node)
    return Finding(UNEXPLAINED, UNEXPLAINED, "suspected", summary, advice(job, node), (), culprits, library)


def whereabouts(job: Job, node: Node) -> str:
    """Return sentences, each after a space, on the library in which a thread waits and the op that is blocked there."""
    library = libraries.library_name(node)
    if not library:
        return ""
    others = (each for each in job.living[node.pid] if node.wait.kind == "futex" and each.wait.kind != "running")
    op = next(filter(None, map(ops.op_of, (node, *others))), "") if "framework" in node.roles else ""
    return _whose(job, node, library) + (f" TensorFlow's op {op} has not returned." if op else "")


def advice(job: Job, node: Node) -> str:
    """Return what to try for a wait that no signature explains."""
    library, wait = libraries.library_name(node), node.wait
    if wait.channels or wait.peers or wait.outside:
        return "Look at whatever is at the other end, and give the call a timeout."
    if wait.kind == "running":
        return "Profile it with `py-spy record`, and give its loop a limit."
    if wait.kind == "sleep":
        return "Find out what the loop around that sleep waits for, and give it a deadline."
    if not library:
        return "Find the code that should end this wait, and check that it does so on every path, errors included."
    callers = [each for each in job.living[node.pid] if each.stack.users and libraries.library_name(each) == library]
    if len(callers) > 1:
        return f"{len(callers)} threads are inside {library} at once. Try calling it from one at a time."
    return f"Check what that call waits for, and pass a timeout if it takes one; or send this report to {library}."


def _at_fault(scope: MatchScope, match: Match) -> Node | None:
    """Return the thread whose wait is the fault. In a ring, a lock of the user's own is the one that can be mended."""
    for name in match.signature.blame:
        nodes = match.threads.get(name, [])
        if name == "ring":
            nodes = [node for node in scope.ring if node.wait.kind not in ("gil", "join")]
            nodes.sort(key=lambda node: bool(node.stack.library))
        if nodes:
            return next((node for node in nodes if node.stack.users), nodes[0])
    return None


def _whose(job: Job, node: Node, library: str) -> str:
    entered = f", called from {words.mention(job, node)}" if node.stack.users else ""
    return f" The wait is inside {libraries.with_version(job, library)}{entered}."


def _fill(job: Job, template: str, match: Match, library: str) -> str:
    def value(placeholder: re.Match[str]) -> str:
        name, detail = placeholder.groups()
        if name == "event":
            return words.happened(match.event) if match.event else ""
        if name == "library" and name not in match.threads:
            return library or "the library"
        nodes = match.threads.get(name)
        if not nodes:
            return "a thread"
        if detail == ".lock":
            return words.lock_name(nodes[0])
        if detail == ".op":
            return next(filter(None, map(ops.op_of, nodes)), "of that call")
        if detail:
            return nodes[0].wait.detail or "a file"
        return words.mention(job, next((node for node in nodes if node.stack.users), nodes[0]))

    # A place is left out where the thread that it would be taken from was not seen.
    template = PLACE_OF_THREAD.sub(lambda place: "" if match.threads.get(place[1]) == [] else place[0], template)
    text = " ".join(PLACEHOLDER.sub(value, template).split())
    # An event at the end of a summary is a sentence of its own.
    return f"{text}." if match.event and template.rstrip().endswith("{event}") else text


def _culprits(scope: MatchScope, match: Match) -> tuple[Culprit, ...]:
    found: list[Culprit | None] = []
    for name in match.signature.blame:
        if name == "event" and match.event:
            found.append(users_line(match.event.pid, match.event.frames))
        elif name == "ring":
            found += [node.culprit for node in scope.ring]
            found += [culprit(n.pid, f) for n in scope.ring for f in users_frames(filter(None, [n.wait.taken_at]))]
        else:
            found += [node.culprit for node in match.threads.get(name, ())]
    found += [node.culprit for node in scope.nodes[:1]]
    distinct: dict[tuple[str, int | None], Culprit] = {}
    known = {(each.file, each.function) for each in found if each and each.line}
    for each in (each for each in found if each and (each.line or (each.file, each.function) not in known)):
        distinct.setdefault((each.file, each.line), each)
    return tuple(distinct.values())[:MOST_CULPRITS]
