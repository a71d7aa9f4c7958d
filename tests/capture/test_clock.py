"""The job's clock leaves out a suspension, but not the time that hangdoc spends reading the job."""

import time

from hangdoc.capture.clock import Clock
from hangdoc.capture.forked import run_forked


def test_a_long_reading_counts_and_a_gap_does_not():
    clock = Clock()
    clock.longest_step = 1.5
    clock.advance()
    run_forked("a long reading", lambda: time.sleep(4), 60)
    after_reading = clock.advance()
    time.sleep(2)

    assert after_reading > 2 * clock.longest_step
    assert clock.advance() <= after_reading + clock.longest_step
