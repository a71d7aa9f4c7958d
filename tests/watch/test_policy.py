"""The policy as a table: every mode, verdict and option, and then the stages of an examination."""

import itertools
from typing import get_args

import pytest
from msgspec.structs import replace

from hangdoc.model.diagnosis import Diagnosis, Link, Verdict
from hangdoc.watch.policy import Action, Agreement, Circumstances, Done, abandon, decide, remember, stands_still
from hangdoc.watch.settings import ModeName, Settings

MODES, VERDICTS = get_args(ModeName), get_args(Verdict)
NOTHING, REPORT, END = "wait", "look again, report", "look again, report, end job"
STATES = ("stalled for 70 s", "stalled for 200 s", "hung", "deadlocked")
# The options and circumstances, and what becomes of a job in each of the states above.
TABLE = [
    ({}, False, (REPORT, REPORT, END, END)),
    ({}, True, (REPORT, REPORT, END, END)),
    ({"kill_after": 120}, False, (REPORT, END, END, END)),
    ({"kill_after": 0}, False, (END, END, END, END)),
    ({"kill": False}, True, (REPORT, REPORT, REPORT, REPORT)),
    ({"kill": False, "kill_after": 120}, True, (REPORT, REPORT, REPORT, REPORT)),
    ({"only_after_oom": True}, False, (REPORT, REPORT, REPORT, REPORT)),
    ({"only_after_oom": True}, True, (REPORT, REPORT, END, END)),
    ({"only_after_oom": True, "kill_after": 120}, False, (REPORT, REPORT, REPORT, REPORT)),
    ({"only_after_oom": True, "kill_after": 120}, True, (REPORT, END, END, END)),
    ({"only_after_oom": True, "kill": False}, True, (REPORT, REPORT, REPORT, REPORT)),
    ({"stall": 0, "kill_after": 0}, True, (REPORT, REPORT, REPORT, REPORT)),
]
FACTS = Circumstances(now=1000, observed=1000)


def diagnosis(state, **fields):
    verdict, _, quiet = state.removesuffix(" s").partition(" for ")
    return replace(Diagnosis(verdict, stalled_for=float(quiet or 70), stuck=(1,)), **fields)


class Examination:
    """Asks the policy as the loop does, and remembers what was done."""

    def __init__(self, **options):
        self.settings, self.done = Settings(**options), Done()

    def step(self, found, **facts):
        facts = replace(FACTS, **facts)
        action = decide(found, self.settings, self.done, facts)
        self.done = remember(action, found, self.settings, self.done, facts)
        return action

    def whole(self, found, **facts):
        actions = [self.step(found, **facts)]
        while self.done.stage != "watching":
            actions.append(self.step(found, **facts))
        return actions


def kinds(actions):
    return ", ".join(action.kind for action in actions)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("options", "after_oom", "outcomes"), TABLE, ids=lambda value: str(value)[:45])
def test_an_alarming_job(mode, options, after_oom, outcomes):
    found = [Examination(mode=mode, **options).whole(diagnosis(state), after_oom=after_oom) for state in STATES]

    assert tuple(map(kinds, found)) == outcomes


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("options", "after_oom"), [row[:2] for row in TABLE], ids=str)
def test_no_option_ends_a_job_that_is_not_alarming(mode, options, after_oom):
    others = {verdict for verdict in VERDICTS if not any(state.startswith(verdict) for state in STATES)}
    found = {
        verdict: kinds(Examination(mode=mode, **options).whole(diagnosis(f"{verdict} for 9999 s"), after_oom=after_oom))
        for verdict in others
    }

    living = REPORT if mode == "attach" else NOTHING
    assert found.pop("slow") == (REPORT if mode == "attach" else "report")
    assert found == {"working": living, "idle": living, "unknown": living, "exited": "report" if after_oom else NOTHING}


@pytest.mark.parametrize("mode", MODES)
def test_only_the_stuck_part_is_ended(mode):
    *_, last = Examination(mode=mode).whole(diagnosis("hung", partial=True, stuck=(7, 8)))

    assert (last.kind, last.processes) == ("end processes", (7, 8))


@pytest.mark.parametrize(("mode", "looks_still"), list(itertools.product(MODES, (1, 2))))
@pytest.mark.parametrize("then", ["working for 0 s", "idle", "stalled"])
def test_a_job_that_moves_at_any_stage_is_spared(mode, looks_still, then):
    examination = Examination(mode=mode)
    for _ in range(looks_still):
        examination.step(diagnosis("hung"))

    assert all(action.kind in ("wait", "report") and not action.ends for action in examination.whole(diagnosis(then)))


@pytest.mark.parametrize(
    ("reported", "now", "ended"),
    [((7,), (7, 8), (7,)), ((7,), (), (7,)), ((7, 8), (7,), None), ((), (7,), None)],
)
def test_no_more_is_ended_than_was_reported_and_is_still_stuck(reported, now, ended):
    examination = Examination()
    for _ in range(2):
        examination.step(diagnosis("hung", partial=bool(reported), stuck=reported or (1,)))
    action = examination.step(diagnosis("hung", partial=bool(now), stuck=now or (1,)))

    assert (action.kind, action.processes) == (("end processes", ended) if ended else ("wait", ()))


def test_a_stall_is_examined_once_and_a_place_is_reported_once():
    examination, elsewhere = Examination(), (Link(1, 1, "MainThread", "save", "sleeps"),)

    assert kinds(examination.whole(diagnosis("stalled"))) == REPORT
    assert kinds(examination.whole(diagnosis("stalled for 170 s"), now=1100)) == NOTHING
    assert kinds(examination.whole(diagnosis("stalled"), now=2000)) == "look again, wait"
    assert kinds(examination.whole(diagnosis("stalled", chain=elsewhere), now=3000)) == REPORT
    assert kinds(examination.whole(diagnosis("hung"), now=3000)) == END


@pytest.mark.parametrize("meanwhile", ["working", "idle"])
def test_a_stall_that_one_look_has_missed_is_examined_again_and_reported(meanwhile):
    examination = Examination()
    examination.step(diagnosis("stalled"))

    assert kinds(examination.whole(Diagnosis(meanwhile), now=1005)) == NOTHING
    assert kinds(examination.whole(Diagnosis(meanwhile), now=1020)) == NOTHING
    assert kinds(examination.whole(diagnosis("stalled for 100 s"), now=1030)) == REPORT


def test_kill_after_says_when_to_look_and_then_ends_a_stall_that_was_reported():
    examination = Examination(kill_after=120)
    examination.whole(diagnosis("stalled"))

    assert examination.step(diagnosis("stalled for 80 s"), now=1010).changes_in == 40
    assert kinds(examination.whole(diagnosis("stalled for 120 s"), now=1050)) == END


def test_every_examination_that_spares_a_stall_says_when_kill_after_is_due():
    examination = Examination(kill_after=120)
    reported = examination.whole(diagnosis("stalled"))[-1]
    known_place = examination.whole(diagnosis("stalled for 90 s"), now=2000)[-1]
    round_over = Circumstances(agreement=Agreement(decided=True))
    after_round = decide(diagnosis("stalled for 100 s"), examination.settings, Done("asked"), round_over)

    assert (reported.kind, reported.changes_in) == ("report", 50)
    assert (known_place.kind, known_place.changes_in) == ("wait", 30)
    assert (after_round.kind, after_round.changes_in) == ("wait", 20)
    assert Examination().whole(diagnosis("stalled"))[-1].changes_in is None


def test_outdated_stacks_are_captured_three_times_and_then_later_again():
    examination = Examination()

    assert kinds(examination.whole(diagnosis("stalled"), stacks_outdated=True)) == "look again, " * 2 + REPORT
    assert examination.step(diagnosis("stalled for 104 s"), now=1034).kind == "wait"
    assert examination.step(diagnosis("stalled for 105 s"), now=1035).kind == "look again"


def test_an_examination_that_an_error_cut_short_is_taken_up_again():
    examination = Examination()
    examination.step(diagnosis("hung"))
    examination.done = abandon(examination.done, 1000)

    assert kinds(examination.whole(diagnosis("hung for 80 s"), now=1010)) == END


@pytest.mark.parametrize(
    ("options", "state", "observed", "expected"),
    [
        ({}, "working", 1, Action("wait", changes_in=2)),
        ({}, "deadlocked", 1, Action("look again")),
        ({}, "idle", 3, Action("look again", only_stacks=True)),
        ({"kill_after": 10}, "stalled for 3 s", 3, Action("wait", changes_in=7)),
        ({"stall": 0}, "hung", 0, Action("look again", only_stacks=True)),
    ],
)
def test_attach_observes_for_as_long_as_it_was_asked_to(options, state, observed, expected):
    action = Examination(mode="attach", **{"stall": 3} | options).step(diagnosis(state), observed=observed)

    assert replace(action, why="") == expected


@pytest.mark.parametrize(
    ("options", "state", "advice"),
    [
        ({}, "stalled", "--kill-after DURATION would end it"),
        ({"kill_after": 300}, "stalled", "--kill-after ends it once it has made no progress for 5 min"),
        ({"kill": False}, "stalled", "leaving out --no-kill and --kill-after DURATION would end it"),
        ({"kill": False}, "hung", "leaving out --no-kill would end it"),
        ({"mode": "attach", "kill": False}, "stalled", "--kill and --kill-after DURATION would end it"),
        ({"mode": "attach", "stall": 0}, "hung", "a --stall above 0 would end it"),
        ({"mode": "watch", "only_after_oom": True}, "stalled", "--kill and --kill-after DURATION would end it"),
        ({"mode": "watch", "only_after_oom": True}, "hung", "it did not run out of memory, and --kill is off"),
        ({"mode": "guard"}, "stalled", "`hangdoc run --kill-after DURATION` would end it"),
        ({"mode": "guard", "kill": False}, "hung", "calling guard(kill=True) would end it"),
    ],
)
def test_a_report_names_the_option_that_would_end_the_job(options, state, advice):
    assert Examination(**options).whole(diagnosis(state))[-1].why == advice


@pytest.mark.parametrize(
    ("mode", "others_matter", "seconds", "kind", "counts_as_ended"),
    [
        ("run", False, 1, "end job", True),
        ("run", True, 1, "wait", True),
        ("run", False, 4, "wait", False),
        ("watch", False, 1, "wait", False),
    ],
)
def test_a_job_that_ends_with_its_stuck_part(mode, others_matter, seconds, kind, counts_as_ended):
    examination = Examination(mode=mode)
    examination.whole(diagnosis("hung", partial=True), others_matter=others_matter)
    examination.done = replace(examination.done, part_ended_at=1000)
    action = examination.step(Diagnosis("exited"), now=1000 + seconds)

    assert (action.kind, action.after_part) == (kind, counts_as_ended)


@pytest.mark.parametrize(
    ("ranks", "failed", "seconds", "counts_as_ended"),
    [
        ("rank 1 differs", True, 20, True),
        ("rank 1 differs", False, 20, False),
        ("rank 1 differs", True, 60, False),
        ("", True, 20, False),
    ],
)
def test_a_launcher_may_take_a_while_to_fail_with_its_rank(ranks, failed, seconds, counts_as_ended):
    examination = Examination()
    examination.whole(replace(diagnosis("hung", partial=True), ranks=ranks))
    examination.done = replace(examination.done, part_ended_at=1000)

    assert examination.step(Diagnosis("exited"), now=1000 + seconds, failed=failed).after_part == counts_as_ended


class TestRanks:
    def asked(self, state, ranks="among ranks", **options):
        examination = Examination(**options)
        while not examination.step(diagnosis(state), ranks=ranks).in_round:
            assert examination.done.stage == "captured"
        return examination

    @pytest.mark.parametrize(
        ("state", "options", "agreement", "expected"),
        [
            ("stalled", {}, Agreement(True, ends=True), ("end job", ())),
            ("stalled", {}, Agreement(True, ends=True, processes=(7,)), ("end processes", (7,))),
            ("hung", {}, Agreement(True, ends=True, processes=(7,)), ("end job", ())),
            ("stalled", {"kill": False}, Agreement(True, ends=True), ("wait", ())),
            ("hung", {}, Agreement(True), ("wait", ())),
            ("hung", {}, Agreement(), ("report", ())),
        ],
    )
    def test_a_rank_does_as_the_round_agreed_and_acts_alone_if_it_failed(self, state, options, agreement, expected):
        action = self.asked(state, **options).step(diagnosis(state), ranks="among ranks", agreement=agreement)

        assert (action.kind, action.processes, action.in_round) == (*expected, False)

    def test_a_working_rank_attends_without_being_captured(self):
        assert self.asked("working", "called to a round").done.captures == 0
        assert Examination().step(diagnosis("working"), ranks="among ranks").kind == "wait"

    def test_rounds_about_one_stall_grow_rarer(self):
        examination, now, waits = self.asked("stalled"), 1000, []
        for _ in range(6):
            found = diagnosis(f"stalled for {now - 930} s")
            while examination.done.stage != "asked":
                examination.step(found, now=now, ranks="among ranks")
            examination.step(found, now=now, ranks="among ranks", agreement=Agreement(True))
            waits.append(examination.done.examine_again_at - now)
            now += waits[-1]

        assert waits == [60, 120, 240, 480, 960, 960]

    @pytest.mark.parametrize(("gap", "ends"), [(70, True), (71, False)])
    def test_the_ranks_must_all_have_been_still_at_once(self, gap, ends):
        action = decide(diagnosis("hung"), Settings(), Done("captured"), Circumstances(least_stillness=gap))

        assert (action.kind, action.ends) == ("report", ends)

    def test_a_rank_that_has_moved_objects(self):
        votes = [stands_still(diagnosis(state), 10) for state in ("stalled", "stalled for 9 s", "idle")]

        assert votes == [True, False, False]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("state", STATES)
def test_nothing_is_ended_beside_a_job_that_goes_on_and_only_guard_ends_a_kernel(mode, state):
    def outcome(**fields):
        return kinds(Examination(mode=mode, kill_after=0).whole(diagnosis(state, **fields)))

    assert outcome() == END
    assert outcome(aside=True) == REPORT
    assert outcome(interactive=True) == (END if mode == "guard" else REPORT)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"longest_step": 0.2}, 600),
        ({"longest_step": 100}, 1000),
        ({"longest_step": 0.2, "device_may_work": True}, 600),
        ({}, 1800),
        ({"device_may_work": True}, None),
    ],
)
def test_kill_after_auto(mode, fields, seconds):
    def after(quiet):
        found = diagnosis(f"stalled for {quiet} s", **fields)
        return kinds(Examination(mode=mode, kill_after="auto").whole(found, now=10**6, observed=10**6))

    assert (after((seconds or 10**5) - 1), after(seconds or 10**5)) == (REPORT, END if seconds else REPORT)
