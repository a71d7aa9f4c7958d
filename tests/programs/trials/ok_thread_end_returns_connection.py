"""A pool's only connection is in a thread-local of a sleeping thread, and goes back when that thread ends."""

import queue
import threading
import time

import stage


class Checkout:
    def __init__(self, pool):
        self.pool = pool
        self.connection = pool.get()

    def __del__(self):
        self.pool.put(self.connection)


def main():
    pool, session, checked_out = queue.LifoQueue(), threading.local(), threading.Event()
    pool.put("connection")

    def open_session():
        session.checkout = Checkout(pool)
        checked_out.set()

    threading.Thread(target=export, args=([open_session],)).start()
    checked_out.wait()
    stage.quiet()
    assert pool.get() == "connection"


def export(set_up):
    while set_up:
        set_up.pop()()
    time.sleep(stage.QUIET_SECONDS)


main()
