"""Generated jobs are what they claim to be, and hangdoc ends the hung ones and no others."""

import ast

import pytest

from tests.generator import programs, recipes, trials
from tests.generator.tally import Tally
from tests.support.pythons import python


def sample(count, hung):
    return [
        pytest.param(recipe, id=f"{recipe.seed}-{recipe.wait.name}-{recipe.waker.name}")
        for recipe in recipes.varied(count, hung)
    ]


def check(recipe, hung, **settings):
    outcome = trials.run(recipe, hung, trials.Settings(**settings))
    assert not outcome.failure, f"{outcome}\n{outcome.output[-4000:]}"


HEALTHY, HUNG = sample(16, hung=False), sample(12, hung=True)


@pytest.mark.parametrize("recipe", HEALTHY)
def test_a_healthy_job_is_left_alone(recipe):
    check(recipe, hung=False)


@pytest.mark.parametrize("recipe", HUNG)
def test_a_hung_twin_is_reported_and_ended(recipe):
    check(recipe, hung=True)


@pytest.mark.parametrize("recipe", HEALTHY)
def test_a_healthy_job_finishes_by_itself(recipe):
    check(recipe, hung=False, bare=True, quiet=1)


@pytest.mark.parametrize("recipe", HUNG)
def test_a_hung_twin_stays_hung(recipe):
    check(recipe, hung=True, bare=True, quiet=1)


@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_the_oldest_and_newest_interpreters_run_a_job(version):
    check(recipes.draw(0), hung=False, bare=True, quiet=1, python=python(version))


def test_every_ingredient_is_drawn_and_gives_valid_programs():
    unused = {*recipes.WAITS, *recipes.WAKERS, *recipes.ACCESSES, *recipes.PLACES, *recipes.BYSTANDERS}
    unused |= {*recipes.LAUNCHERS, *recipes.LOSSES}
    for recipe in map(recipes.draw, range(2000)):
        if unused.intersection(recipe.ingredients(hung=True)):
            unused.difference_update(recipe.ingredients(hung=True))
            for hung in (False, True):
                ast.parse(programs.source(recipe, hung, 1), feature_version=(3, 8))
    assert not unused


@pytest.mark.parametrize(
    ("healthy_status", "missed", "verdicts_of_missed", "passed"),
    [
        (0, 1, ("stalled",), True),
        (0, 2, ("stalled",), False),
        (0, 1, (), False),
        (124, 0, (), False),
        (1, 0, (), False),
    ],
)
def test_the_tally_allows_only_one_miss_in_twenty_and_no_harm(healthy_status, missed, verdicts_of_missed, passed):
    (recipe,) = recipes.varied(1, hung=True, among=10)

    def outcome(hung, status, verdicts, output=""):
        return trials.Outcome(recipe, hung, bare=False, status=status, waited=True, verdicts=verdicts, output=output)

    healthy = outcome(False, healthy_status, (), f"RESULT {recipe.wait.result}\n")
    twins = [outcome(True, None, verdicts_of_missed)] * missed + [outcome(True, 124, ("hung",))] * (20 - missed)

    assert Tally([healthy, *twins]).passed == passed
