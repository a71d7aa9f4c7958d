"""Generated jobs are what they claim to be, and hangdoc ends those with a fault and no healthy one."""

import ast

import pytest

from tests.generator import programs, recipes, trials
from tests.generator.tally import Tally
from tests.support.pythons import python

HEALTHY, HUNG, FAULTY = recipes.varied(12, "healthy"), recipes.varied(3, "hung"), recipes.varied(8, "faulty")


def name(recipe):
    return f"{recipe.truth}-{recipe.seed}-{recipe.ingredients[0].name}"


def check(recipe, **settings):
    outcome = trials.run(recipe, trials.Settings(**settings))
    assert not outcome.failure, f"{outcome}\n{outcome.output[-4000:]}"


@pytest.mark.parametrize("recipe", HEALTHY, ids=name)
def test_a_healthy_job_is_left_alone(recipe):
    check(recipe)


@pytest.mark.parametrize("recipe", HUNG, ids=name)
def test_a_hung_twin_is_reported(recipe):
    check(recipe)


@pytest.mark.parametrize("recipe", FAULTY, ids=name)
def test_a_job_with_a_fault_is_reported_and_ended(recipe):
    check(recipe)


@pytest.mark.parametrize("recipe", HEALTHY, ids=name)
def test_a_healthy_job_finishes_by_itself(recipe):
    check(recipe, bare=True, quiet=1)


@pytest.mark.parametrize("recipe", HUNG + FAULTY, ids=name)
def test_a_hung_job_stays_hung(recipe):
    check(recipe, bare=True, patience=1)


@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_the_oldest_and_newest_interpreters_run_a_job(version):
    check(recipes.draw(0, "healthy"), bare=True, quiet=1, python=python(version))


def test_the_sample_has_each_kind_of_fault_and_of_healthy_job():
    assert {recipe.fault.kind for recipe in FAULTY} == set(recipes.FAULTS)
    assert {group for recipe in HEALTHY for group in recipe.groups} >= set(recipes.HEALTHY_GROUPS.values())


def test_every_ingredient_is_drawn_and_gives_valid_programs():
    unused = {*recipes.WAITS, *recipes.WAKERS, *recipes.ACCESSES, *recipes.PLACES, *recipes.BYSTANDERS}
    unused |= {*recipes.STRANGERS, *recipes.LAUNCHERS, *recipes.LOSSES, *recipes.MISHAPS}
    unused |= {*recipes.PARKINGS, *recipes.ENDINGS, *recipes.WORKERS}
    unused.update(*recipes.FAULTS.values())
    drawn = (recipes.draw(seed, truth) for seed in range(2000) for truth in ("healthy", "faulty", "hung"))
    for recipe in drawn:
        if unused.intersection(recipe.ingredients):
            unused.difference_update(recipe.ingredients)
            ast.parse(programs.source(recipe, 1), feature_version=(3, 8))
        if not unused:
            break
    assert not unused


@pytest.mark.parametrize(
    ("recipe", "status", "verdicts", "count", "passed"),
    [
        (FAULTY[0], None, ("stalled",), 1, True),
        (FAULTY[0], None, ("stalled",), 2, False),
        (FAULTY[0], None, (), 1, False),
        (FAULTY[0], 1, ("stalled",), 1, False),
        (HUNG[0], None, ("stalled",), 5, True),
        (HUNG[0], None, (), 1, False),
        (HEALTHY[0], 0, ("stalled",), 1, True),
        (HEALTHY[0], 0, ("hung",), 1, False),
        (HEALTHY[0], 124, (), 1, False),
        (HEALTHY[0], 1, (), 1, False),
    ],
)
def test_the_tally_allows_one_missed_fault_in_fifty_and_no_harm_or_silence(recipe, status, verdicts, count, passed):
    ended = trials.Outcome(FAULTY[0], bare=False, status=124, waited=True, verdicts=("hung",), output="")
    output = f"RESULT {recipe.result}\n" if status == 0 else ""
    other = trials.Outcome(recipe, bare=False, status=status, waited=True, verdicts=verdicts, output=output)

    assert Tally([ended] * 49 + [other] * count).passed == passed


@pytest.mark.parametrize("soon", [True, False])
def test_the_tally_warns_when_reports_come_later_than_a_healthy_job_waits(soon):
    outcome = trials.Outcome(FAULTY[0], False, 124, waited=True, verdicts=("hung",), output="", reported_soon=soon)

    assert ("Lower --jobs" not in str(Tally([outcome]))) == soon
