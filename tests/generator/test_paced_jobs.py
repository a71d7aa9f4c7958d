"""Under `--kill-after auto`, each kind of long step is spared and each kind of endless one is ended."""

from itertools import count

import pytest

from tests.generator import paced, slowdowns, trials


def first_with(truth, **wanted):
    recipes = (paced.draw(seed, truth) for seed in count())
    return next(each for each in recipes if all(getattr(each, kind) == name for kind, name in wanted.items()))


def check(recipe):
    outcome = trials.run(recipe, trials.Settings(stall=0.5, paced=True))
    assert not outcome.failure, f"{outcome}\n{outcome.output[-4000:]}"


@pytest.mark.parametrize("pause", paced.PAUSES)
def test_a_long_step_is_spared(pause):
    check(first_with("healthy", pause=pause))


@pytest.mark.parametrize(("stuck", "loop"), list(zip(paced.STUCK, paced.LOOPS, strict=True)))
def test_an_endless_step_is_ended(stuck, loop):
    check(first_with("hung", stuck=stuck, loop=loop))


@pytest.mark.heavy
@pytest.mark.parametrize("plant", slowdowns.PLANTS)
def test_a_planted_slowdown_gets_its_function(plant):
    recipes = (slowdowns.draw(seed, "slowed") for seed in count())
    recipe = next(each for each in recipes if (each.plant, each.multiple) == (plant, "6"))
    outcome = trials.run(recipe, trials.Settings(stall=0.5, paced=True, slowdowns=True))
    assert not outcome.failure, f"{outcome}\n{outcome.output[-4000:]}"
