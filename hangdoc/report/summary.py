"""What every format says first, in plain words. The text is still the job's, and each format must escape it."""

import os
import shlex
import unicodedata
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from hangdoc.diagnose.oom.causes import explain
from hangdoc.diagnose.threads.words import line, place
from hangdoc.formats.units import format_duration, plural
from hangdoc.libraries.source_files import CELL
from hangdoc.model.culprit import Culprit, Excerpt
from hangdoc.model.diagnosis import ALARMING, UNEXPLAINED, Diagnosis, Finding, Incident, Link
from hangdoc.model.snapshot import Frame, Process, Snapshot
from hangdoc.report import gpus, leftovers, memory, outcome, pace

LONGEST_COMMAND = 70
MOST_HOSTS = 4
MOST_BYSTANDERS = 12


class Row(NamedTuple):
    label: str
    """It is empty where the row continues the one above."""
    text: str
    lines: tuple[str, ...] = ()
    """These are shown below the text as they are, unwrapped."""


def plain(text: str) -> str:
    """Return a job's text so that it cannot drive a terminal, break a line or reorder what follows."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c for c in text)


def clip(text: str, longest: int) -> str:
    text = plain(text[: longest + 1].replace("\t", "    "))
    return text if len(text) <= longest else text[: longest - 1] + "…"


def headline(incident: Incident) -> str:
    snapshot, diagnosis = incident.snapshot, incident.diagnosis
    if not snapshot.live:
        return _material(snapshot, diagnosis)
    process = subject(incident)
    if not process:
        return "no process was seen"
    state = _state(snapshot, diagnosis)
    return f"{short_command(process)} ({identity(snapshot, process)}): {_worker(diagnosis, process)}{state}"


def _worker(diagnosis: Diagnosis, subject: Process) -> str:
    """Return the words that lead the headline where the fault lies in another process than the one that it names."""
    culprits = (culprit for finding in diagnosis.findings[:1] for culprit in finding.culprits)
    first = next(culprits, None)
    if diagnosis.verdict not in ALARMING or not first or first.pid == subject.pid:
        return ""
    return f"the fault is in process {first.pid}, at {clip(place(first), LONGEST_COMMAND)}; "


def subject(incident: Incident) -> Process | None:
    processes, stuck = incident.snapshot.processes, incident.diagnosis.stuck[:1]
    return next((process for process in processes if process.pid in stuck), next(iter(processes), None))


def short_command(process: Process) -> str:
    if process.stage and process.stage.is_worker:
        return "pytest's worker"  # Its command only reads a program from its input.
    program, *arguments = process.command or (process.name,)
    command = " ".join(map(shlex.quote, (os.path.basename(program), *arguments)))
    if len(command) > LONGEST_COMMAND:
        command = " ".join(
            shlex.quote(word if " " in word else os.path.basename(word) or word) for word in (program, *arguments)
        )
    return clip(command, LONGEST_COMMAND)


def identity(snapshot: Snapshot, process: Process) -> str:
    """Return a phrase such as `pid 7 on node2, 1 in its container`. The host is left out if there is only one."""
    spread = process.host and any(other.host != process.host for other in snapshot.processes)
    inner = f", {process.inner_pid} in its container" if process.inner_pid else ""
    return f"pid {process.pid}{f' on {process.host}' if spread else ''}{inner}"


def _material(snapshot: Snapshot, diagnosis: Diagnosis) -> str:
    threads = sum(len(process.threads) for process in snapshot.processes)
    failures = sum(event.is_failure for event in snapshot.oom)
    parts = []
    if threads:
        parts.append(f"{plural(threads, 'stack')} of {plural(len(snapshot.processes), 'process')}")
    if failures:
        parts.append(plural(failures, "memory failure"))
    if snapshot.dumps:
        parts.append(f"{plural(len(snapshot.dumps), 'dump')} of the flight recorder")
    if snapshot.hang_lines and any(not _is_shortage(finding) for finding in diagnosis.findings):
        return " and ".join([*parts, f"{plural(len(snapshot.hang_lines), 'message')} of a hang"])
    if snapshot.dumps and not (threads or failures):
        return parts[0] + ("" if diagnosis.findings else "; no rank waits in a collective")
    if not parts:
        return f"no memory failure found, {'only warnings' if snapshot.oom else 'and no stack of a hang'}"
    return f"{' and '.join(parts)}; {'one look cannot tell a hang from a pause' if threads else 'a log proves no hang'}"


def how_it_ended(status: int | None) -> str:
    if status is None:
        return "ended"
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def _state(snapshot: Snapshot, diagnosis: Diagnosis) -> str:
    if diagnosis.verdict == "exited":
        how = how_it_ended(snapshot.status)
        return f"{how}, after it ran out of memory" if diagnosis.findings else how
    if diagnosis.verdict == "working":
        return diagnosis.reason or ("it is making progress" if snapshot.observed else "it is running")
    if diagnosis.verdict not in ALARMING or diagnosis.verdict == "deadlocked" or diagnosis.aside:
        return diagnosis.reason or "there is not enough evidence for a verdict"
    quiet = f"no progress for {format_duration(diagnosis.stalled_for)}" if snapshot.observed else "in a single look"
    blocked = next((t.activity.blocked_for for process in snapshot.processes[:1] for t in process.threads), None)
    if blocked and blocked > 2 * diagnosis.stalled_for + 10 and len(snapshot.processes) == 1:
        quiet += f" (its main thread last ran {format_duration(blocked)} ago)"
    return f"{quiet}; {diagnosis.reason}"


def cause(incident: Incident) -> str:
    snapshot, diagnosis = incident.snapshot, incident.diagnosis
    first = next(iter(diagnosis.findings), None)
    of_stacks = diagnosis.verdict in ALARMING or (not snapshot.live and snapshot.processes)
    if first and not (of_stacks and _is_shortage(first)):
        return _summary(first)
    if diagnosis.verdict in ALARMING:
        return "No known signature fits."
    if of_stacks:
        return "These frames show no cause: a thread that is idle, or waits for a healthy step, looks the same."
    return ""


def rows(incident: Incident) -> list[Row]:
    snapshot, diagnosis = incident.snapshot, incident.diagnosis
    findings = [finding for finding in diagnosis.findings if snapshot.live or not _is_shortage(finding)]
    first = next(iter(findings), None)
    found = [
        Row("Cause", text) for text in [cause(incident)] if text and (snapshot.live or snapshot.processes or first)
    ]
    found += [Row("Test", text) for text in [diagnosis.test] if text]
    found += [Row("Pace", text) for text in [pace.sentence(incident)] if text]
    found += [Row("" if index else "Ring", sentence) for index, sentence in enumerate(diagnosis.ring)]
    if blamed := culprits(incident):
        found.append(Row("Where", ", ".join(map(place, blamed)), _statements(snapshot, blamed)))
    if table := pace.time_spent(incident):
        found.append(Row("Time", "By samples of the main thread's stack:", table))
    if cell := _cell(incident):
        found.append(Row("Cell", line(cell).removeprefix("cell ")))
    if diagnosis.ranks:
        found.append(Row("Ranks", diagnosis.ranks))
    if whereabouts := _whereabouts(incident):
        found.append(Row("On", whereabouts))
    if snapshot.live:
        found += [Row("Memory", title, tuple(lines)) for title, lines in memory.sections(snapshot)]
    if snapshot.leftovers:
        listed = leftovers.lines(snapshot.leftovers, lambda command: short_command(Process(0, command=command)))
        found.append(Row("Left", leftovers.sentence(snapshot.leftovers, incident.action), tuple(listed)))
    found += [Row("" if index else "GPU", text) for index, text in enumerate(gpus.lines(snapshot))]
    if first:
        found.append(Row("Fix", first.remedy))
    if incident.outcome:
        found += [Row("Done", text) for text in [outcome.sentence(incident.outcome[-1])] if text]
    elif diagnosis.verdict == "stalled" or diagnosis.aside or diagnosis.interactive:
        found.append(Row("Ending", outcome.why(incident)))
    for index, bystander in enumerate(diagnosis.bystanders[:MOST_BYSTANDERS]):
        alike = f" and {bystander.alike - 1} alike" if bystander.alike > 1 else ""
        found.append(Row("" if index else "Beside", f"{bystander.who}{alike}: it {bystander.reason}."))
    if len(diagnosis.bystanders) > MOST_BYSTANDERS:
        found.append(Row("", f"{len(diagnosis.bystanders) - MOST_BYSTANDERS} more bystanders are in the JSON."))
    found += [Row("Also", f"{f.summary} {f.remedy}") for f in findings[1:] if _is_shortage(f)][:1]
    found += [Row("See", link) for link in (first.links[:1] if first else ())]
    if diagnosis.collect:
        found.append(Row("Next", diagnosis.collect))
    if snapshot.live:
        return found
    if first is None and any(event.is_failure for event in snapshot.oom):
        # The failure is the only answer that this text gives, so it leads. Its stacks are often its own traceback.
        of_stacks = [row._replace(label="Stacks") if row.label == "Cause" else row for row in found]
        return [*_log_rows(snapshot), *of_stacks]
    return [*found, *_log_rows(snapshot)]


def culprits(incident: Incident) -> tuple[Culprit, ...]:
    """Return the lines that the first finding blames, or else the first line of the user's on the chain of waits."""
    diagnosis = incident.diagnosis
    first = next((each for each in diagnosis.findings if incident.snapshot.live or not _is_shortage(each)), None)
    return (first and first.culprits) or tuple(filter(None, (link.culprit for link in diagnosis.chain)))[:1]


def excerpts(incident: Incident) -> list[Excerpt]:
    """Return the source around each line that the first finding blames."""
    culprits = (culprit for finding in incident.diagnosis.findings[:1] for culprit in finding.culprits)
    return list(filter(None, (excerpt_at(incident.snapshot, culprit) for culprit in culprits)))


def excerpt_at(snapshot: Snapshot, culprit: Culprit) -> Excerpt | None:
    return next((each for each in snapshot.excerpts if (each.file, each.line) == (culprit.file, culprit.line)), None)


def _statements(snapshot: Snapshot, culprits: tuple[Culprit, ...]) -> tuple[str, ...]:
    found = [(line(each), excerpt.statement) for each in culprits if (excerpt := excerpt_at(snapshot, each))]
    width = max((len(name) for name, _ in found), default=0)
    return tuple(
        f"  {statement}" if len(culprits) == 1 else f"  {name:{width}}   {statement}" for name, statement in found
    )


def _cell(incident: Incident) -> Frame | None:
    """Return the line of the cell that a notebook's kernel is running."""
    pids = {link.pid for link in incident.diagnosis.chain}
    mains = (thread for each in incident.snapshot.processes if each.pid in pids for thread in each.threads[:1])
    return next((frame for main in mains for frame in reversed(main.frames) if CELL.match(frame.file or "")), None)


def _log_rows(snapshot: Snapshot) -> list[Row]:
    """Return the rows for a saved log, which is read for its memory events, so that each gets its own cause."""
    found, advised = [], set()
    for event in snapshot.oom:
        told = memory.sections(replace(snapshot, oom=(event,))) or [(memory.headline(event), memory.details(event))]
        found += [Row("Memory", title, tuple(lines)) for title, lines in told]
        for finding in explain([event]):
            found.append(Row("Cause", _summary(finding)))
            found.append(Row("Fix", "As above." if finding.remedy in advised else finding.remedy))
            advised.add(finding.remedy)
    return found


def _whereabouts(incident: Incident) -> str:
    """Return the hosts and containers of the chain's processes, where their PIDs alone would not find them."""
    snapshot = incident.snapshot
    pids = {link.pid for link in incident.diagnosis.chain}
    places = [
        f"{'' if process.rank is None else f'rank {process.rank}: '}{text}"
        for process in snapshot.processes
        if process.pid in pids and (text := identity(snapshot, process)) != f"pid {process.pid}"
    ]
    if len(places) > MOST_HOSTS:
        places[MOST_HOSTS:] = [f"{len(places) - MOST_HOSTS} more"]
    return "; ".join(places) if len(snapshot.processes) > 1 else ""


def _is_shortage(finding: Finding) -> bool:
    return finding.family == "out-of-memory"


def _summary(finding: Finding) -> str:
    return (
        f"Suspected: {finding.summary}"
        if finding.certainty == "suspected" and finding.id != UNEXPLAINED
        else finding.summary
    )


def link_name(link: Link) -> str:
    return link.who + (f" and {link.alike - 1} alike" if link.alike > 1 else "")


def gaps(incident: Incident) -> list[str]:
    snapshot = incident.snapshot
    pids: dict[str, list[int]] = {}
    for process in snapshot.processes:
        for gap in process.gaps:
            pids.setdefault(gap, []).append(process.pid)
    own = [
        gap if len(found) == len(snapshot.processes) else f"(pid {found[0]}{' and others' * (len(found) > 1)}) {gap}"
        for gap, found in pids.items()
    ]
    return [*own, *snapshot.gaps, *incident.diagnosis.notes]


def title(incident: Incident) -> str:
    """Return a title for an issue."""
    diagnosis = incident.diagnosis
    first = next(iter(diagnosis.findings), None)
    verdicts = {"hung": "Hang", "deadlocked": "Deadlock", "stalled": "Stall", "slow": "Slowdown"}
    if first and _is_shortage(first) and diagnosis.verdict not in verdicts:
        return f"Out of memory ({first.id.removeprefix('oom-')})"
    if incident.snapshot.leftovers:
        return "Processes left behind"
    if not first and diagnosis.verdict not in verdicts:
        return "No known cause found" if diagnosis.verdict == "unknown" else f"Not hung: {diagnosis.verdict}"
    kind = verdicts.get(diagnosis.verdict, "Possible hang")
    inside = next(iter(diagnosis.key_frames), "") or next((place(c) for c in (first.culprits if first else ())), "")
    where = f" {'in' if diagnosis.key_frames else 'at'} {clip(inside, 80)}" if inside else ""
    after = " after running out of memory" if any(map(_is_shortage, diagnosis.findings)) else ""
    family = f" ({first.family})" if first and first.id != UNEXPLAINED and not _is_shortage(first) else ""
    return f"{kind}{where}{after}{family}"


def search_link(diagnosis: Diagnosis) -> str:
    """Return a link that finds other reports of this hang, made by hangdoc or pasted with the same frames."""
    if not diagnosis.fingerprint:
        return ""
    frames = " AND ".join(f'"{frame}"' for frame in diagnosis.key_frames[:2])
    if not diagnosis.tracker:
        terms = (
            f"{diagnosis.fingerprint} OR {frames}" if "::" in frames and " " not in frames else diagnosis.fingerprint
        )
        return f"https://github.com/search?type=issues&q={quote(terms, errors='replace')}"
    terms = f"is:issue ({diagnosis.fingerprint} OR ({frames}))" if frames else f"is:issue {diagnosis.fingerprint}"
    return f"https://github.com/{quote(diagnosis.tracker)}/issues?q={quote(terms, errors='replace')}"
