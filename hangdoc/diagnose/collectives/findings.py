"""Add to a diagnosis what the flight recorders and the logs show. Neither changes its verdict."""

import math

from msgspec.structs import replace

from hangdoc.diagnose.collectives.advice import Fault, advice, finding, surest
from hangdoc.diagnose.collectives.join import Ranks, join
from hangdoc.diagnose.collectives.logged import logged_fault
from hangdoc.diagnose.matching.wording import MOST_CULPRITS
from hangdoc.diagnose.threads import words
from hangdoc.diagnose.threads.ranks import World
from hangdoc.model.collectives import RankRecord
from hangdoc.model.diagnosis import Diagnosis, Finding
from hangdoc.model.snapshot import Snapshot

VICTIMS = ("collective-stall", "gpu-stall", "spin-wait")
"""The families of what a rank shows while it only waits for another."""


def recorded_ranks(world: World) -> Ranks:
    """Return the records of a world's ranks, or none if two have one number, as in two jobs side by side."""
    job, processes = world.job, [process for process in world.ranks if process.collectives]
    numbered = all(process.rank is not None for process in processes)
    by_number = {(process.rank or 0) if numbered else process.pid: process for process in processes}
    if len(by_number) < len(processes):
        return Ranks({})
    living = {process.rank for process in world.ranks if process.threads}
    gone = {*job.snapshot.lost_ranks, *(process.rank or 0 for process in world.ranks if not process.threads)}
    places = {}
    for number, process in by_number.items():
        main = job.main(process.pid)
        if main and main.culprit:
            places[number] = f"is at {words.line(main.culprit)}"
    records = {n: _with_size(p.collectives, p.world_size) for n, p in by_number.items() if p.collectives and p.threads}
    return Ranks(records, places, gone - living, numbered)


def _with_size(record: RankRecord, world_size: int | None) -> RankRecord:
    """Give the default group the size of the whole job, where the recorder does not list its ranks."""
    groups = (replace(each, size=each.size or world_size or 0) if each.name == "0" else each for each in record.groups)
    return replace(record, groups=tuple(groups))


def with_recorders(diagnosis: Diagnosis, world: World) -> Diagnosis:
    """Return a live job's diagnosis, with the collective in which its ranks wait."""
    ranks = recorded_ranks(world)
    fault = join(ranks)
    if not fault and ranks.dead and world.waiting and not world.in_collective:
        fault = Fault("rank-died", tuple(sorted(ranks.dead)), "they wait for their devices")
    if not fault:
        return diagnosis
    at_fault = [p.pid for p in world.ranks if (p.rank if ranks.numbered else p.pid) in fault.ranks]
    # A rank can be found stuck before the others, which spin for their devices meanwhile, have been seen to wait.
    stuck = {pid for root in diagnosis.stuck for pid in world.job.tree(root)}
    if not world.waiting and stuck.isdisjoint(at_fault):
        return diagnosis
    if fault.id in ("rank-silent", "collective-timed-out"):  # The stacks say more than an incomplete record.
        return replace(diagnosis, ranks="; ".join(filter(None, (diagnosis.ranks, fault.detail))))
    mains = filter(None, map(world.job.main, (*at_fault, *sorted(world.waiting))))
    lines = {(each.file, each.line): each for each in reversed([main.culprit for main in mains if main.culprit])}
    culprits = tuple(reversed(lines.values()))[:MOST_CULPRITS]
    found = finding(fault, ranks.name(fault.ranks), culprits)
    return replace(diagnosis, findings=_ahead_of_victims(found, diagnosis.findings), ranks=fault.detail)


def with_logs(diagnosis: Diagnosis, snapshot: Snapshot, recent: float = math.inf) -> Diagnosis:
    """Return the diagnosis with what the logs and the dumps show. Lines older than `recent` seconds are left out."""
    dumped = {record.rank or 0: record for record in snapshot.dumps}
    places = {rank: f"made its last call at {record.line}" for rank, record in dumped.items() if record.line}
    lines = [line for line in snapshot.hang_lines if (line.age or 0) <= recent]
    faults: list[Fault | None] = [join(Ranks(dumped, places)), logged_fault(lines) if lines else None]
    fault = surest(list(filter(None, faults)))
    if not fault:
        return diagnosis
    found, others = finding(fault, Ranks({}).name(fault.ranks)), diagnosis.findings
    # What was read of the job itself comes first, unless only the log names a rank or a card.
    names_more = fault.id == "xid" or (fault.ranks and not any(each.id in advice() for each in others))
    if advice()[fault.id].guessed or (snapshot.live and not names_more):
        return diagnosis if any(each.family == found.family for each in others) else _with_last(diagnosis, found)
    culprits = next((each.culprits for each in others if each.family in VICTIMS), ())
    guesses = () if snapshot.live else [each for each in others if each.certainty == "suspected" and _is_hang(each)]
    kept = tuple(each for each in others if each not in guesses)
    return replace(diagnosis, findings=_ahead_of_victims(replace(found, culprits=culprits), kept))


def _with_last(diagnosis: Diagnosis, found: Finding) -> Diagnosis:
    hangs = tuple(filter(_is_hang, diagnosis.findings))
    return replace(diagnosis, findings=(*hangs, found, *diagnosis.findings[len(hangs) :]))


def _is_hang(found: Finding) -> bool:
    return found.family != "out-of-memory"


def _ahead_of_victims(found: Finding, others: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Put a finding after those that say what a rank is itself stuck on, and in the place of any of its own family."""
    is_victim = (each.family in (*VICTIMS, found.family) or not _is_hang(each) for each in others)
    index = next((index for index, victim in enumerate(is_victim) if victim), len(others))
    return (*others[:index], found, *(each for each in others[index:] if each.family != found.family))
