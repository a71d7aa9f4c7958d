"""Tests for hangdoc to watch. Each that hangs has `hangs` in its name, and a comment `# here` on the line to blame."""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import http.server
import multiprocessing
import queue
import signal
import threading
import time
import unittest

import pytest

SLOW = 4


def note(text):
    with open("notes.txt", "a") as notes:
        notes.write(text + "\n")


@pytest.fixture
def resource(request):
    yield
    note("torn down after " + request.node.name)


def test_first():
    pass


def test_fails_by_itself():
    assert "left" == "right"


def take_batch(batches):
    return batches.get()  # here: queue


def test_hangs_on_queue(resource):
    take_batch(queue.Queue())


def test_hangs_and_swallows_the_failure(resource):
    with contextlib.suppress(BaseException):
        threading.Event().wait()  # here: swallows


def test_hangs_again_in_clean_up(resource):
    never = threading.Event()
    try:
        concurrent.futures.Future().result()  # here: again
    finally:
        never.wait()


def test_hangs_in_event_loop(resource):
    async def reply():
        await asyncio.get_event_loop().create_future()  # here: loop

    asyncio.new_event_loop().run_until_complete(reply())


class Case(unittest.TestCase):
    def test_hangs_in_unittest(self):
        threading.Semaphore(0).acquire()  # here: unittest

    def test_hangs_in_its_second_subtest(self):
        for permits in (1, 0, 1):
            with self.subTest(permits=permits):
                threading.Semaphore(permits).acquire()  # here: subtest
                note(f"a subtest has passed with {permits}")


@pytest.fixture
def connection():
    queue.Queue().get()  # here: fixture


def test_hangs_in_fixture(resource, connection):
    pass


@pytest.fixture
def closer():
    yield
    queue.Queue().get()  # here: teardown


def test_hangs_in_teardown(resource, closer):
    pass


def test_hangs_on_threads(resource):
    locks, both = [threading.Lock(), threading.Lock()], threading.Barrier(2)

    def transfer(first, second):
        with first:
            both.wait()
            with second:  # here: threads
                pass

    threads = [threading.Thread(target=transfer, args=order, name="transfer") for order in (locks, locks[::-1])]
    for thread in threads:
        thread.start()
    threads[0].join()


def test_hangs_in_c(subtests):
    with subtests.test("a part that passes"):
        pass
    mutex, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)  # here: c


def test_hangs_beside_a_server(resource):
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    server.done = threading.Event()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    server.done.wait()  # here: server


def test_slowly_sleeps():
    time.sleep(SLOW)


def test_slowly_waits_for_its_thread():
    batches = queue.Queue()
    threading.Timer(SLOW, batches.put, [1]).start()
    assert take_batch(batches) == 1


def test_slowly_waits_for_its_child():
    child = multiprocessing.get_context("fork").Process(target=test_slowly_waits_for_its_thread)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("name", ["SIGALRM", "SIGURG"])
def test_waits_for_a_signal(name):
    batches = queue.SimpleQueue()
    before = signal.signal(signal.Signals[name], lambda *_: batches.put(1))
    assert take_batch(batches) == 1
    signal.signal(signal.Signals[name], before)


def test_hangs_after_the_handlers_are_put_back():
    for number in (signal.SIGALRM, signal.SIGURG):
        before = signal.signal(number, lambda *_: 1 / 0)
        signal.signal(number, before)
    take_batch(queue.Queue())


def test_slowly_computes():
    end = time.monotonic() + SLOW
    while time.monotonic() < end:
        sum(range(1000))


def test_leaves_a_thread():
    threading.Thread(target=take_batch, args=[queue.Queue()], name="prefetcher").start()


def test_last():
    pass
