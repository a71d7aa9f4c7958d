"""The one place that decides whether to end a job. It is pure, so a recording replays to the same Actions.

An alarming verdict starts an examination, which goes through these stages:

    watching ─► captured ─► reported ─► the job, or a part of it, is ended
                    │           └─► woken (a test, to fail it) ─► the same, if it does not wake
                    └─► asked (the other ranks, in a round) ─► the same

Before each step the job is looked at again, and at any of them a job that has moved is spared.
"""

import math
from typing import Literal

from msgspec.structs import replace

from hangdoc.formats.units import format_duration
from hangdoc.model.diagnosis import ALARMING, BEYOND_WAKING, Diagnosis
from hangdoc.model.leftovers import Leftover
from hangdoc.model.record import Record
from hangdoc.model.test_runs import Stage
from hangdoc.watch.settings import Settings

MOST_CAPTURES = 3
BETWEEN_EXAMINATIONS = 10.0
"""The fewest seconds before a job that was spared during an examination is captured again."""
LONGEST_BETWEEN_ROUNDS = 16
"""The longest wait before the ranks are asked again, as a multiple of `--stall`."""
IN_CONSEQUENCE = 3.0
"""A job that ends within this many seconds of one of its parts was ended with it."""
LAUNCHERS_GRACE = 40.0
"""The same, for a job that fails after one of its ranks was ended. torchrun gives the other ranks 30 s."""
AUTO_WITH_PACE, AUTO_WITHOUT = 10, 30
"""`--kill-after auto` waits this many times the longer of `--stall` and the longest step, or else `--stall`."""
SLOW_PLACE = "slow"
NEVER_ENDED = "no option ends a job for being slow"
HOW_TO_ALLOW_ENDING = {
    "run": "leaving out --no-kill",
    "watch": "leaving out --no-kill",
    "attach": "--kill",
    "guard": "calling guard(kill=True)",
}

Ranks = Literal["alone", "among ranks", "called to a round"]


class Action(Record, frozen=True, omit_defaults=True):
    kind: Literal["wait", "look again", "report", "fail test", "end processes", "end job"]
    why: str = ""
    processes: tuple[int, ...] = ()
    """For `end processes`, the processes whose trees are to end. For a job's leftovers, the very processes."""
    changes_in: float | None = None
    """Where nothing follows it, the seconds after which the answer changes even if nothing happens in the job."""
    only_stacks: bool = False
    """For `look again`, which first captures native stacks: the look after the capture is left out."""
    in_round: bool = False
    """For `report`: the ranks make it together, and decide together whom to end."""
    ends: bool = False
    """For `report`: an ending follows, unless a last look shows that the job has moved."""
    of_test: bool = False
    """For `end processes`: it is a worker of xdist, so only its test fails and the job's status stays its own."""
    after_part: bool = False
    """The job's root has gone because hangdoc ended a part of it, so the job counts as ended by hangdoc."""

    def __str__(self) -> str:
        listed = "".join(f" {pid}" for pid in self.processes)
        return f"{self.kind}{listed} ({self.why})" if self.why else self.kind


class Agreement(Record, frozen=True, omit_defaults=True):
    """What a round of the ranks means for this one."""

    decided: bool = False
    """If the round failed, this rank acts on what it knows itself."""
    reported: str = ""
    """The place of the stall that the round reported, if it did."""
    ends: bool = False
    """The round decided to end this rank, and no rank that is to end has moved since."""
    processes: tuple[int, ...] = ()
    """The part of this rank that is to end. None are listed if all of it is."""


class Circumstances(Record, frozen=True):
    """What bears on the decision, beyond the diagnosis and the settings."""

    now: float = 0.0
    observed: float = 0.0
    """For how many seconds the job has been watched."""
    after_oom: bool = False
    """Whether the job ran out of memory shortly before it stopped or ended."""
    failed: bool = False
    """Whether it has ended with a status other than 0."""
    leftovers: tuple[Leftover, ...] = ()
    stacks_outdated: bool = False
    """Whether it is `stalled` only for threads that have changed their stacks since the capture, as gRPC's do."""
    others_matter: bool = True
    """Whether there is more than helpers and servers beside a stuck part."""
    tests: tuple[Stage, ...] = ()
    """Where each run of pytest stands."""
    ranks: Ranks = "alone"
    agreement: Agreement | None = None
    least_stillness: float = 0.0
    """For the merged diagnosis of a round: it holds for all ranks at once only if they were still for this long."""


class Stall(Record, frozen=True):
    """Tells one stall from the next, and from the same one once it has become graver."""

    verdict: str
    stuck: tuple[int, ...]
    partial: bool
    began: int | None
    calls_for_ending: bool


class Done(Record, frozen=True):
    """What has been done about a job so far."""

    stage: Literal["watching", "captured", "asked", "reported", "woken"] = "watching"
    captures: int = 0
    """How many captures the present examination has made."""
    examined: Stall | None = None
    """The stall that is being examined, or else the last one that was."""
    examine_again_at: float = math.inf
    places: frozenset[str] = frozenset()
    """The places of the stalls that have been reported."""
    rounds: int = 0
    """How many rounds the present stall has been through."""
    part_was_rank: bool = False
    part_ended_at: float = -math.inf
    others_mattered: bool = True
    slow_told_at: float = -math.inf
    """A slowdown that began before this moment has been reported."""
    woken: Stage | None = None
    """The test that was last told to fail, as it stood before that."""


def decide(diagnosis: Diagnosis, settings: Settings, done: Done, facts: Circumstances) -> Action:
    """Return what to do next about a job."""
    if diagnosis.verdict == "exited":
        return _after_exit(settings, done, facts)
    if done.stage == "watching":
        return _while_watching(diagnosis, settings, done, facts)
    if done.stage == "reported":
        return _after_report(diagnosis, settings, done, facts)
    if done.stage == "woken" and done.woken and done.examined:
        if done.woken not in facts.tests:
            return Action("wait", "the test has failed")
        return _ending(done.examined, done.woken, "the test cannot be woken")
    if done.stage == "asked" and facts.agreement and facts.agreement.decided:
        return _as_agreed(diagnosis, settings, facts.agreement)
    return _after_capture(diagnosis, settings, done, facts)


def remember(action: Action, diagnosis: Diagnosis, settings: Settings, done: Done, facts: Circumstances) -> Done:
    """Return what has been done, once this Action is carried out."""
    stall = _stall_of(diagnosis, settings, facts.now)
    # After a round that this rank has called for it, a slowdown counts as told whatever the others made of it.
    is_told = diagnosis.verdict == "slow" and (action.kind == "report" or facts.agreement) and not action.in_round
    if is_told or (facts.agreement and facts.agreement.reported == SLOW_PLACE):
        done = replace(done, slow_told_at=facts.now)
    if action.kind == "look again" and done.stage == "watching":
        return replace(done, stage="captured", captures=1, examined=stall, examine_again_at=math.inf)
    if action.kind == "look again":
        return replace(done, captures=done.captures + 1)
    if action.kind == "fail test":
        return replace(done, stage="woken", woken=diagnosis.stage)
    if done.stage not in ("watching", "woken"):
        done = _after_examining(diagnosis, settings, done, facts)
    elif diagnosis.verdict not in ALARMING and not action.in_round:
        done = replace(done, rounds=0)
    if action.in_round:
        return replace(done, stage="asked")
    if action.kind == "report":
        done = replace(done, part_was_rank=bool(diagnosis.ranks)) if action.ends else done
        return replace(
            done, stage="reported" if action.ends else "watching", places=done.places | {place_of(diagnosis)}
        )
    if action.kind == "end processes":
        done = replace(done, others_mattered=facts.others_matter)
    return replace(done, stage="watching")


def abandon(done: Done, now: float) -> Done:
    """Return what has been done, after an error has cut an examination short. It is taken up again later."""
    return replace(done, stage="watching", examine_again_at=now + BETWEEN_EXAMINATIONS)


def stands_still(diagnosis: Diagnosis, seconds: float) -> bool:
    """Return whether a rank may agree to be ended, this many seconds after it first told the others of its state."""
    return diagnosis.verdict in ALARMING and diagnosis.stalled_for >= seconds


def patience(diagnosis: Diagnosis, settings: Settings) -> float | None:
    """Return the seconds without progress after which a `stalled` job is ended, or None if it never is."""
    if not settings.kill:
        return None
    if not isinstance(settings.kill_after, str):
        return settings.kill_after
    if diagnosis.in_own_time:
        return None
    if diagnosis.longest_step is not None:
        return AUTO_WITH_PACE * max(settings.stall, diagnosis.longest_step)
    return None if diagnosis.device_may_work else AUTO_WITHOUT * settings.stall


def ends_soon(diagnosis: Diagnosis, settings: Settings) -> bool:
    """Return whether `--kill-after` may end a stalled job no later than `auto` would with no pace known."""
    if diagnosis.verdict != "stalled" or settings.only_after_oom or _why_nothing_ends_it(diagnosis, settings):
        return False
    seconds = patience(replace(diagnosis, in_own_time=False), settings)
    return seconds is not None and seconds <= AUTO_WITHOUT * settings.stall and diagnosis.stalled_for >= settings.stall


def place_of(diagnosis: Diagnosis) -> str:
    """Return a text that is the same whenever a job pauses in this place, so that it is reported only once."""
    if diagnosis.verdict == "slow":
        return SLOW_PLACE
    tests = [diagnosis.stage.test] if diagnosis.stage and diagnosis.stops_test and not diagnosis.aside else []
    lines = (link.where for link in diagnosis.chain[:3])
    return " ".join(map(str, (diagnosis.verdict, *diagnosis.stuck[:3], *lines, *tests)))


def _while_watching(diagnosis: Diagnosis, settings: Settings, done: Done, facts: Circumstances) -> Action:
    alarming = diagnosis.verdict in ALARMING
    if settings.mode == "attach":
        deadline = patience(diagnosis, settings) if diagnosis.verdict == "stalled" else None
        left = max(settings.stall, deadline or 0) - facts.observed if settings.stall else 0
        if left > 0 and diagnosis.verdict != "deadlocked":
            return Action("wait", "it is still being observed", changes_in=left)
        return Action("look again", "the report needs native stacks", only_stacks=not (alarming and settings.stall))
    if facts.ranks == "called to a round" and not alarming:
        return Action("report", "another rank has called a round", in_round=True)
    if _is_newly_slow(diagnosis, done, facts):
        return Action("report", NEVER_ENDED, in_round=facts.ranks == "among ranks")
    if not alarming:
        return Action("wait")
    is_new = _stall_of(diagnosis, settings, facts.now) != done.examined
    if is_new or facts.now >= done.examine_again_at or facts.ranks == "called to a round":
        return Action("look again", "native stacks and another look must confirm it")
    return Action("wait", "this stall has been examined", changes_in=_patience_left(diagnosis, settings))


def _after_capture(diagnosis: Diagnosis, settings: Settings, done: Done, facts: Circumstances) -> Action:
    alarming = diagnosis.verdict in ALARMING
    if done.stage == "captured":
        if facts.stacks_outdated and done.captures < MOST_CAPTURES and settings.stall:
            return Action("look again", "threads that matter have changed their stacks since the capture")
        if facts.ranks == "called to a round" or (facts.ranks == "among ranks" and alarming):
            return Action("report", "the other ranks must be asked", in_round=True)
    if _is_newly_slow(diagnosis, done, facts):
        return Action("report", NEVER_ENDED)
    if not alarming:
        return Action("report") if settings.mode == "attach" else Action("wait", "it has moved")
    if _calls_for_ending(diagnosis, settings) and (facts.after_oom or not settings.only_after_oom):
        if (test := _stuck_test(diagnosis)) and test.wakes and done.examined:
            return _fail_or_end(done.examined, test, "the test has hung again since it failed")
        if diagnosis.stalled_for >= facts.least_stillness:
            return Action("report", _why_it_ends(diagnosis), ends=True)
        why = "its ranks were not all still at the same time, and will be asked again"
    else:
        why = _what_would_end_it(diagnosis, settings, facts)
    left = _patience_left(diagnosis, settings)
    if place_of(diagnosis) in done.places:
        return Action("wait", "a stall in this place has been reported", changes_in=left)
    return Action("report", why, changes_in=left)


def _after_report(diagnosis: Diagnosis, settings: Settings, done: Done, facts: Circumstances) -> Action:
    """Decide on the last look before the first signal, since saving the report may have taken a while."""
    told = done.examined
    # A stack that is merely out of date is no sign that the job has moved.
    still_stuck = _calls_for_ending(diagnosis, settings) or (
        facts.stacks_outdated and told is not None and _stall_of(diagnosis, settings, facts.now).began == told.began
    )
    if not told or not still_stuck:
        return Action("wait", "it has moved since the report")
    if diagnosis.partial and not (told.partial and set(told.stuck) <= set(diagnosis.stuck)):
        return Action("wait", "a part of it has moved since the report")
    have_not = "they have not" if told.partial else "it has not"
    return _fail_or_end(told, _stuck_test(diagnosis), f"{have_not} moved since the report")


def _stuck_test(diagnosis: Diagnosis) -> Stage | None:
    return diagnosis.stage if diagnosis.stops_test else None


def _fail_or_end(stall: Stall, test: Stage | None, why: str) -> Action:
    return Action("fail test", why, (test.pid,)) if test and test.can_fail else _ending(stall, test, why)


def _ending(stall: Stall, test: Stage | None, why: str) -> Action:
    if test and test.is_replaceable:
        return Action("end processes", why, (test.pid,), of_test=True)
    return Action("end processes", why, stall.stuck) if stall.partial else Action("end job", why)


def _as_agreed(diagnosis: Diagnosis, settings: Settings, agreement: Agreement) -> Action:
    if not (agreement.ends and settings.kill):
        return Action("wait", "the round does not end this rank", changes_in=_patience_left(diagnosis, settings))
    all_stuck = diagnosis.verdict in BEYOND_WAKING and not diagnosis.partial
    if agreement.processes and not all_stuck:
        return Action("end processes", "the ranks have agreed", agreement.processes)
    return Action("end job", "the ranks have agreed")


def _after_exit(settings: Settings, done: Done, facts: Circumstances) -> Action:
    if facts.leftovers:
        return _about_leftovers(settings, facts)
    # Only `run` has an exit status to give, and adopts what the job leaves behind.
    within = LAUNCHERS_GRACE if facts.failed and done.part_was_rank else IN_CONSEQUENCE
    if settings.mode == "run" and facts.now - done.part_ended_at < within:
        if done.others_mattered:
            return Action("wait", "it ended with its stuck part", after_part=True)
        return Action("end job", "it ended with its stuck part, and only helpers are left", after_part=True)
    return Action("report", "it ran out of memory") if facts.after_oom else Action("wait", "it ended by itself")


def _about_leftovers(settings: Settings, facts: Circumstances) -> Action:
    stuck = tuple(each.pid for each in facts.leftovers if each.can_never_go_on)
    if not stuck:
        return Action("report", "it has left processes behind")
    if missing := _missing_options(settings, facts):
        return Action("report", f"{' and '.join(missing)} would end what is stuck")
    return Action("report", "hangdoc ends what is stuck", stuck, ends=True)


def _after_examining(diagnosis: Diagnosis, settings: Settings, done: Done, facts: Circumstances) -> Done:
    """Note the stall as a look after the capture showed it, and when it is worth another examination."""
    stall = _stall_of(diagnosis, settings, facts.now)
    spared = done.examined is not None and done.examined.calls_for_ending and not stall.calls_for_ending
    # What moved may have been a thread that was only just starting, and then the same stall goes on unreported.
    if spared or facts.stacks_outdated or diagnosis.verdict not in ALARMING:
        done = replace(done, examine_again_at=facts.now + max(BETWEEN_EXAMINATIONS, diagnosis.stalled_for / 2))
    if facts.agreement:
        wait = settings.stall * min(2**done.rounds, LONGEST_BETWEEN_ROUNDS)
        places = done.places | {facts.agreement.reported}
        done = replace(done, rounds=done.rounds + 1, examine_again_at=facts.now + wait, places=places)
    return replace(done, examined=stall) if diagnosis.verdict in ALARMING else done


def _is_newly_slow(diagnosis: Diagnosis, done: Done, facts: Circumstances) -> bool:
    return diagnosis.verdict == "slow" and facts.now - diagnosis.slow_for > done.slow_told_at


def _stall_of(diagnosis: Diagnosis, settings: Settings, now: float) -> Stall:
    began = round(now - diagnosis.stalled_for) if diagnosis.stalled_for else None
    return Stall(diagnosis.verdict, diagnosis.stuck, diagnosis.partial, began, _calls_for_ending(diagnosis, settings))


def _patience_left(diagnosis: Diagnosis, settings: Settings) -> float | None:
    """Return the seconds until `--kill-after` is due, or None if that does not lie ahead."""
    seconds = patience(diagnosis, settings) if diagnosis.verdict == "stalled" else None
    if seconds is None or seconds <= diagnosis.stalled_for:
        return None
    return seconds - diagnosis.stalled_for


def _calls_for_ending(diagnosis: Diagnosis, settings: Settings) -> bool:
    if not settings.kill or not settings.stall or _why_nothing_ends_it(diagnosis, settings):
        return False
    if diagnosis.verdict == "stalled":
        seconds = patience(diagnosis, settings)
        return seconds is not None and diagnosis.stalled_for >= seconds
    return diagnosis.verdict in BEYOND_WAKING


def _why_nothing_ends_it(diagnosis: Diagnosis, settings: Settings) -> str:
    guard_may_end_it = settings.mode == "guard" and not (diagnosis.aside or diagnosis.still_works)
    return "" if guard_may_end_it else diagnosis.why_nothing_ends_it


def _why_it_ends(diagnosis: Diagnosis) -> str:
    return "--kill-after ends it all the same" if diagnosis.verdict == "stalled" else "nothing can wake it"


def _missing_options(settings: Settings, facts: Circumstances) -> list[str]:
    """Name the options without which nothing is ended, whatever its verdict."""
    missing = []
    if not settings.kill:
        missing.append(HOW_TO_ALLOW_ENDING[settings.mode])
    if settings.only_after_oom and not facts.after_oom:
        missing.append("--kill")
    if not settings.stall:
        missing.append("a --stall above 0")
    return missing


def _what_would_end_it(diagnosis: Diagnosis, settings: Settings, facts: Circumstances) -> str:
    """Name the options that stand between this job and its end."""
    if _calls_for_ending(diagnosis, settings):
        return "it did not run out of memory, and --kill is off"
    if why := _why_nothing_ends_it(diagnosis, settings):
        return why
    stalled, missing = diagnosis.verdict == "stalled", _missing_options(settings, facts)
    if stalled and settings.mode == "guard":
        return "`hangdoc run --kill-after DURATION` would end it"
    if stalled and settings.kill_after is None:
        missing.append("--kill-after DURATION")
    if missing:
        return f"{' and '.join(missing)} would end it"
    if diagnosis.in_own_time and isinstance(settings.kill_after, str):
        return "--kill-after auto leaves a job while its timeout runs, its back-off grows or an inner loop advances"
    if (seconds := patience(diagnosis, settings)) is None:
        return "--kill-after auto leaves a job with no known pace while its device may be busy; a DURATION would end it"
    return f"--kill-after ends it once it has made no progress for {format_duration(seconds)}"
