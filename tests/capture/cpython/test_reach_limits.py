"""Whatever is cut short, torn or garbage is unknown."""

import random
import textwrap

import pytest

from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.layouts import LAYOUTS
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.cpython.reach.read import Limits, Reading, read_reach
from hangdoc.linux.memory import Memory, Unreadable
from tests.capture.cpython.reach_jobs import all_that_was_seen, only_whole, parked, printed, reach_of
from tests.support.jobs import Jobs
from tests.support.pythons import VERSIONS, python

JOB = """
    import ctypes, signal, threading, time
    done = threading.Event()
    def keep(held): time.sleep(3600)
    def start(held):
        thread = threading.Thread(target=keep, args=(held,))
        thread.start()
        return thread.native_id
    chain = done
    for _ in range(5000):
        chain = [chain]
    broken = [None]
    ctypes.c_void_p.from_address(id(broken) + 24).value = 4096
    signal.signal(signal.SIGTERM, lambda *_: chain)
    print([start(None), start(chain), start(broken), start([None] * 300_000)], "ready", sep="\\n", flush=True)
    done.wait()
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("limits"))
    try:
        # The collector would crash on the broken list.
        started = jobs.python("    import gc; gc.disable()" + JOB)
        started.small, started.long, started.broken, started.huge = printed(started)
        started.seen = parked(started.pid)
        yield started
    finally:
        jobs.end()


def test_a_broken_or_huge_object_leaves_only_its_holder_unknown(job):
    found = reach_of(job.seen, skip=[job.pid])
    assert {tid: reach.threads for tid, reach in found.threads.items()} == {job.small: (), job.long: (job.pid,)}
    assert len(found.gaps) == 2


def test_a_long_walk_is_cut_short_without_harm_to_a_short_one(job):
    found = reach_of(job.seen, limits=Limits(nodes_per_thread=4000))
    assert (set(found.threads), found.handlers) == ({job.small}, {"TERM": None})
    assert any("cut short" in gap and "SIGTERM" in gap for gap in found.gaps)


def test_a_walk_that_cannot_finish_keeps_what_it_has_seen(jobs):
    source = """
        import threading, time
        done = threading.Event()
        def keep(held, more): time.sleep(3600)
        threads = [threading.Thread(target=keep, args=(each, [None] * 300_000)) for each in (done, None)]
        for thread in threads:
            thread.start()
        print([thread.native_id for thread in threads], "ready", sep="\\n", flush=True)
        done.wait()
    """
    started = jobs.python(source)
    tids = printed(started)
    found = all_that_was_seen(parked(started.pid)).threads

    assert [(found[tid].partial, found[tid].threads) for tid in tids] == [(True, (started.pid,)), (True, ())]


@pytest.mark.parametrize("limits", [Limits(seconds=0), Limits(objects=10), Limits(nodes=10)])
def test_each_limit_of_the_whole_gives_unknown(job, limits):
    found = reach_of(job.seen, limits=limits)
    assert (set(found.threads) - {job.small}, found.handlers) == (set(), {"TERM": None})


def test_the_table_of_handlers_is_not_found_outside_the_image(job):
    found = read_reach(job.pid, job.seen.runtime.layout, range(0), job.seen.stacks, job.seen.tasks)
    assert found.handlers is None
    assert job.small in found.threads


def test_a_process_that_is_gone_is_unknown(job, jobs):
    gone = jobs.start("true")
    gone.wait()
    found = read_reach(gone.pid, job.seen.runtime.layout, job.seen.runtime.image, job.seen.stacks, job.seen.tasks)
    assert (found.threads, found.handlers, len(found.gaps)) == ({}, None, 1)


def test_the_layout_of_another_version_clears_no_waker(job):
    for layout in LAYOUTS.values():
        found = read_reach(job.pid, layout, job.seen.runtime.image, job.seen.stacks, job.seen.tasks, [job.pid])
        assert job.long not in only_whole(found).threads or job.pid in found.threads[job.long].threads


class Garbled(Memory):
    """Memory in which some reads give noise."""

    def __init__(self, pid, seed):
        super().__init__(pid)
        self._random = random.Random(seed)
        self._share = self._random.choice([0.0003, 0.003, 0.03])

    def some(self, address, size):
        data = super().some(address, size)
        return self._random.randbytes(len(data)) if self._random.random() < self._share else data


@pytest.mark.parametrize("seed", range(12))
def test_noise_raises_nothing_but_unreadable(job, seed):
    seen = job.seen
    with Garbled(job.pid, seed) as memory:
        try:
            objects = Objects(memory, seen.runtime.layout)
            found = Reading(job.pid, objects, seen.runtime.image, seen.stacks, seen.tasks, Limits()).result([job.pid])
        except Unreadable:
            return
    assert job.broken not in only_whole(found).threads


LOOKALIKES = """
    import ctypes, time
    class Plain: pass
    def words(*values): return (ctypes.c_uint64 * len(values))(*values)
    living = Plain()
    freed_class = ctypes.create_string_buffer(ctypes.string_at(id(Plain), 512))
    ctypes.c_uint64.from_buffer(freed_class).value = 0
    of_freed_class = words(1, ctypes.addressof(freed_class))
    polled = words(3 | 1 << 32, id(Plain))  # What `select.poll` keeps for descriptor 3, in a block that a list had.
    print([id(living), ctypes.addressof(of_freed_class), ctypes.addressof(polled)], "ready", sep="\\n", flush=True)
    time.sleep(3600)
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_a_c_buffer_with_a_stale_pointer_to_a_class_is_no_object(jobs, version):
    job = jobs.start(python(version), "-c", textwrap.dedent(LOOKALIKES))
    living, *lookalikes = printed(job)
    with Memory(job.pid) as memory:
        heap = Heap(memory, parked(job.pid).runtime.layout)
        assert heap.objects_among([living, *lookalikes]) == [living]
