"""A pool's worker is in a true ring of locks, but the parent asked with a timeout, and then terminates the pool."""

import multiprocessing
import threading

import stage


def hold_both(first, second, both_hold_one):
    with first:
        both_hold_one.wait()
        with second:
            pass


def evaluate_candidate():
    weights, cache, both_hold_one = threading.RLock(), threading.RLock(), threading.Barrier(2)
    threading.Thread(target=hold_both, args=(cache, weights, both_hold_one)).start()
    hold_both(weights, cache, both_hold_one)


with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        stage.quiet()
        pool.apply_async(evaluate_candidate).get(stage.QUIET_SECONDS)
    except multiprocessing.TimeoutError:
        print("The candidate scores nothing.")
