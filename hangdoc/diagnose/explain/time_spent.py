"""Say where the time of a slow job goes, and that of one that works."""

from msgspec.structs import replace

from hangdoc.diagnose.threads import shares, words
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.ranks import spans
from hangdoc.diagnose.threads.stacks import culprit, library_of
from hangdoc.diagnose.verdict.judge import Judgement
from hangdoc.diagnose.verdict.slowness import Straggler
from hangdoc.formats.units import format_duration, format_step_time
from hangdoc.model.culprit import Culprit
from hangdoc.model.diagnosis import Diagnosis, Finding, TimeSpent
from hangdoc.model.snapshot import Frame, Process, Profile, Slowdown

FAMILY = "slow"
FEWEST_SAMPLES = 10
MOST_LINES, LEAST_SHARE = 5, 0.03
MANY_FAULTS = 20
"""Pages a second, read back from the disk, from which a wait for the disk is put down to a lack of memory."""
THROTTLED = 0.5
"""The share of its top clock below which a card is a cause. A healthy one at full load is often a little held back."""
THROTTLES = {
    "heat": ("it is too hot", "Check its cooling, or move the job to another card."),
    "power": ("it lacks power", "Check its power limit and its supply with `nvidia-smi -q -d POWER,PERFORMANCE`."),
    "hardware": ("its hardware has slowed it", "Check its cooling and its power supply, or use another card."),
}


def with_time_spent(diagnosis: Diagnosis, judgement: Judgement) -> Diagnosis:
    """Return the diagnosis of a job that moves, with the lines in which its time goes and the cause of any slowness."""
    slowness, job = judgement.slowness, judgement.evidence.job
    if not slowness:
        # A parent that only waits for its child is always in one line, and so is a job that is really idle.
        tables = [_table(each) for each in job.processes.values() if each.profile]
        table = max(tables, key=len, default=())
        return replace(diagnosis, time_spent=table if diagnosis.verdict == "working" or len(table) > 1 else ())
    if slowness.endless:
        return replace(diagnosis, findings=(_endless(job, *slowness.endless), *diagnosis.findings))
    if slowness.straggler:
        finding, process = _straggler(slowness.straggler), slowness.straggler.process
    else:
        assert slowness.slowed
        finding, process = _slower_steps(*slowness.slowed), slowness.slowed[0]
    return replace(diagnosis, findings=(finding, *diagnosis.findings), time_spent=_table(process))


def _endless(job: Job, node: Node, seconds: float) -> Finding:
    library = node.stack.library
    inside = f", inside {library}," if library and node.stack.users else ""
    summary = (
        f"{words.mention(job, node)} has computed{inside} for {format_duration(seconds)}, with no input or output."
    )
    remedy = (
        "If it should have finished by now, check that line's input. A regular expression can backtrack without end,"
        " and a solver may never converge on data that is unscaled or not finite. Give it a limit."
    )
    return Finding("endless-computing", FAMILY, "matched", summary, remedy, (), tuple(filter(None, [node.culprit])))


def _slower_steps(process: Process, slowdown: Slowdown) -> Finding:
    where, remedy, culprits = _cause(process, "the added time")
    return Finding("slower-steps", FAMILY, "matched", f"{_since(slowdown)} {where}", remedy, (), culprits)


def _straggler(straggler: Straggler) -> Finding:
    process, others = straggler.process, straggler.others
    everyone = (process, *others)
    numbers = (each.pace.rank if each.rank is None and each.pace else each.rank for each in everyone)
    known = list(dict.fromkeys(number for number in numbers if number is not None))
    noun, (own, *rest) = ("rank", known) if len(known) == len(everyone) else ("process", [p.pid for p in everyone])
    waiters = f"{noun}{'s' if noun == 'rank' else 'es'} {spans(rest)} wait" if rest[1:] else f"{noun} {rest[0]} waits"
    slowdown = next((each.pace.slowdown for each in everyone if each.pace and each.pace.slowdown), None)
    if slowdown and process.pace and not process.pace.slowdown:  # Its own reading is a moment behind the others'.
        process = replace(process, pace=replace(process.pace, slowdown=replace(slowdown, usual=None)))
    where, remedy, culprits = _cause(process, "its added time" if slowdown else "its time")
    held_up = f"{noun.capitalize()} {own} holds up the others: {waiters} for it {straggler.lost:.0%} of the time."
    summary = f"{held_up} {_since(slowdown)} {where}" if slowdown else f"{held_up} {where}"
    remedy = f"Compare that {noun}'s data, disk and machine with the others'. {remedy}"
    return Finding("straggler", FAMILY, "matched", summary, remedy, (), culprits)


def _since(slowdown: Slowdown) -> str:
    after, before = format_step_time(slowdown.after), format_step_time(slowdown.before)
    return f"Since step {slowdown.step:,} a step takes {after}, up from {before}."


def _cause(process: Process, whose: str) -> tuple[str, str, tuple[Culprit, ...]]:
    """Return sentences on where the time goes and on what to do, with the lines to blame."""
    own, worker = shares.main_hotspot(process), shares.workers_at_fault(process)
    if not (own and process.profile and process.profile.samples >= FEWEST_SAMPLES):
        return "Too few of its stacks could be sampled to say where.", "Profile it with `py-spy record`.", ()
    where = f"{own.share:.0%} of {whose} is in {_place(own)}"
    if worker:
        where += f", which waits for a worker that is in {_place(worker)}"
    culprits = tuple(culprit(process.pid, each.line) for each in (worker, own) if each)
    if machine := _of_the_machine(process, process.profile) or _of_the_card(process):
        return f"{machine[0]} {where}.", machine[1], culprits
    remedy = "Look at what that line works on or waits for: something that has grown, or a disk or a service."
    return f"{where}.", remedy, culprits


def _of_the_machine(process: Process, now: Profile) -> tuple[str, str] | None:
    """Return the cause and its remedy, if the main thread spends most of the added time waiting for the machine."""
    slowdown = process.pace and process.pace.slowdown
    usual, weight = (slowdown.usual, slowdown.before / slowdown.after) if slowdown else (None, 0.0)
    before = usual or Profile(0, ())

    def has_taken_over(share: float, earlier: float) -> bool:
        return share - weight * earlier >= shares.MOST * (1 - weight) and share - earlier >= shares.BUSIER

    if has_taken_over(now.queued, before.queued):
        cause = (
            f"It waits for a processor {now.queued:.0%} of the time: the machine is crowded, or a quota throttles it."
        )
        return cause, "See what else runs there, and the job's CPU limit. Use no more threads than it has cores."
    if not has_taken_over(now.on_disk, before.on_disk):
        return None
    if now.faults >= MANY_FAULTS:
        cause = f"It waits {now.on_disk:.0%} of the time for pages that are swapped out, or that its files have lost."
        return cause, "Give it more memory, or make it use less."
    return f"It waits for a disk {now.on_disk:.0%} of the time.", "See what else uses that disk, or use a local one."


def _of_the_card(process: Process) -> tuple[str, str] | None:
    throttle = process.gpu.throttle
    if not throttle or process.gpu.busy is False or throttle.megahertz > THROTTLED * throttle.top_megahertz:
        return None
    why, remedy = THROTTLES[throttle.cause]
    return f"Its GPU runs at {throttle.megahertz:,} of {throttle.top_megahertz:,} MHz, because {why}.", remedy


def _place(hotspot: shares.Hotspot) -> str:
    called = hotspot.stack[: hotspot.stack.index(hotspot.line)]
    inner = next((frame for frame in called if library_of(frame)), None)
    return _line(hotspot.line) + (f", inside {library_of(inner)}'s {inner.function}" if inner else "")


def _line(frame: Frame) -> str:
    return f"{culprit(0, frame).function} ({words.line(frame)})"


def _table(process: Process) -> tuple[TimeSpent, ...]:
    profile, slowdown = process.profile, process.pace and process.pace.slowdown
    if not profile or profile.samples < FEWEST_SAMPLES:
        return ()
    now, rows = shares.by_line(profile.main), []
    before = shares.by_line(slowdown.usual.main) if slowdown and slowdown.usual else {}
    for line in sorted((line for line in now if now[line] >= LEAST_SHARE), key=lambda line: -now[line])[:MOST_LINES]:
        row = TimeSpent(_line(line), round(now[line], 3))
        if slowdown and before:
            row = replace(
                row, before=round(before.get(line, 0) * slowdown.before, 4), after=round(now[line] * slowdown.after, 4)
            )
        rows.append(row)
    if not slowdown and (worker := shares.workers_at_fault(process)):
        share = min(1.0, sum(each.share for each in profile.workers if worker.line in each.frames))
        rows.append(TimeSpent(f"{_line(worker.line)}, in a worker that it waits for", round(share, 3)))
    return tuple(rows)
