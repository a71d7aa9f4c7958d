"""The main thread waits without limit at a barrier that lacks a party. Another process's timeout breaks it for all."""

import contextlib
import multiprocessing
import threading

import stage


def join_round(everyone):
    with contextlib.suppress(threading.BrokenBarrierError):
        everyone.wait(stage.QUIET_SECONDS)


context = multiprocessing.get_context("fork")
everyone = context.Barrier(3)
peer = context.Process(target=join_round, args=(everyone,))
peer.start()
try:
    stage.quiet()
    everyone.wait()
except threading.BrokenBarrierError:
    print("The round goes ahead without the straggler.")
peer.join()
