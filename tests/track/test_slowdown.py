"""Which series of step times are a slowdown. The steps are read at pulses, as a live job's are."""

import random

import pytest

from hangdoc.model.look import StepLook
from hangdoc.track.pace import TrackedPace
from hangdoc.track.timeline import Timeline

SETTINGS = [(2, 0.5, 0.06), (60, 2, 3), (60, 10, 0.3)]
"""Each is `--stall`, the seconds between pulses, and those of a usual step."""
# Each takes the time, in multiples of `--stall`, the step's number and a source of chance, and gives the step's length.
HEALTHY = {
    "warm-up": lambda t, n, chance: 8 if t < 15 else 1,
    "drift": lambda t, n, chance: 1 + t / 10,
    "uneven": lambda t, n, chance: chance.uniform(0.2, 3),
    "two sizes": lambda t, n, chance: chance.choice((1, 8)),
    "long tail": lambda t, n, chance: chance.lognormvariate(0, 0.8),
    "sorted by length": lambda t, n, chance: 1 + 3 * (t % 25) / 25,
    "checkpoints": lambda t, n, chance: 60 if t > 20 and n % 50 == 0 else 1,
    "long evaluations": lambda t, n, chance: 5000 if n % 500 == 499 else 1,
    "burst": lambda t, n, chance: 10 if 20 < t < 27 else 1,
    "half as fast": lambda t, n, chance: 2 if t > 20 else 1,
}


def slowdowns(multiple, stall, pulse, usual, loop_of=lambda t: 0):
    """Return each slowdown of a run of 100 times `--stall`, as it first appears."""
    timeline, chance, found = Timeline(), random.Random(0), {}
    pace, number, ends_at, loop = TrackedPace(timeline, stall), 0, usual, 0
    pace.note(StepLook(1, 0, "step", 0, ((0, 0),), loop=0))
    while timeline.now < 100 * stall:
        timeline.now += pulse
        while ends_at <= timeline.now:
            number += 1
            ends_at += usual * multiple(ends_at / stall, number, chance)
        if loop != loop_of(timeline.now / stall):
            number, loop = 0, loop_of(timeline.now / stall)
        pace.note(StepLook(1, timeline.now, "step", number, loop=None if number else loop))
        if pace.is_slow and pace.slower_since not in found:
            found[pace.slower_since] = pace.pace().slowdown
    return list(found.values())


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("name", HEALTHY)
def test_steps_that_only_vary_are_no_slowdown(name, settings):
    assert slowdowns(HEALTHY[name], *settings) == []


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("factor", [3, 10])
@pytest.mark.parametrize("spread", [0, 0.6])
def test_a_slowdown_is_found_once_with_its_times(settings, factor, spread):
    [found] = slowdowns(
        lambda t, n, chance: (factor if t > 20 else 1) * (1 + spread * chance.uniform(-1, 1)), *settings
    )

    assert (found.before, found.after) == pytest.approx((settings[2], factor * settings[2]), rel=0.25)


def test_a_second_slowdown_is_found_after_the_first_has_passed():
    assert len(slowdowns(lambda t, n, chance: 5 if 10 < t < 30 or t > 60 else 1, *SETTINGS[0])) == 2


@pytest.mark.parametrize(("loop_of", "count"), [(lambda t: int(t > 20), 0), (lambda t: 0, 1)], ids=["another", "same"])
def test_a_loop_is_compared_only_with_itself(loop_of, count):
    assert len(slowdowns(lambda t, n, chance: 10 if t > 20 else 1, *SETTINGS[0], loop_of=loop_of)) == count
