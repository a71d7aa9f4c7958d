import shutil
import sys

import pytest

from hangdoc.capture.cpython.layouts import LAYOUTS
from hangdoc.linux import procfs
from tests.capture.looks import look, ready, running, settled
from tests.support.jobs import PROGRAMS, Jobs, until
from tests.support.pythons import VERSIONS, python

PROGRAM = PROGRAMS / "capture/python_locks.py"


@pytest.fixture(scope="module", params=VERSIONS)
def process(request, tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("locks"))
    try:
        found = look(ready(jobs.start(python(request.param), PROGRAM))).process
    finally:
        jobs.end()
    assert (found.python, found.gaps) == (request.param, ())
    return found


@pytest.mark.parametrize(
    ("waiter", "kind", "holder"),
    [
        ("awaits_lock", "lock", "holds_lock"),
        ("acquires_lock", "lock", "holds_lock"),
        ("awaits_rlock", "rlock", "holds_rlock"),
        ("awaits_itself", "lock", "awaits_itself"),
        ("joins", "join", "holds_lock"),
        ("imports_second", "lock", "imports_first"),
        ("awaits_bare", "lock", None),
        ("awaits_shared", "lock", None),
        ("awaits_left", "lock", None),
        ("awaits_handoff", "lock", None),
        ("holds_lock", "lock", None),
        ("_shutdown", "shutdown", None),
    ],
)
def test_holder(process, waiter, kind, holder):
    wait = running(process, waiter).wait
    expected = holder and running(process, holder).tid
    assert (wait.kind, wait.holder, wait.holder_gone, wait.timed) == (kind, expected, False, False)


def test_an_rlock_whose_owner_has_exited(process):
    wait = running(process, "awaits_abandoned").wait
    assert (wait.kind, wait.holder, wait.holder_gone) == ("rlock", None, True)


def test_where_the_lock_was_taken(process):
    wait = running(process, "awaits_lock").wait
    assert PROGRAM.read_text().splitlines()[wait.taken_at.line - 1].endswith("# takes plain")
    assert (wait.taken_at.function, wait.detail) == ("holds_lock", "plain")


def test_daemon_flags(process):
    assert [running(process, name).daemon for name in ("holds_lock", "joins", "_shutdown")] == [False, True, None]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_gil(jobs, version):
    source = """
        import ctypes, os, threading
        reader, writer = os.pipe()
        def waiter():
            os.read(reader, 1)
        threading.Thread(target=waiter).start()
        libc = ctypes.PyDLL(None)
        def keeper():
            libc.system(b"echo ready; printf x > /proc/%d/fd/%d; exec sleep 1000" % (os.getpid(), writer))
        keeper()
    """
    pid = jobs.python(source, python(version)).says("ready").pid
    wait = until(lambda: (w := look(pid).process.threads[1].wait).kind not in ("running", "read") and w)
    assert (wait.kind, wait.holder) == ("gil", pid)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", ["Lock", "RLock"])
def test_a_lock_inherited_over_fork_has_no_living_holder(jobs, version, kind):
    source = f"""
        import os, threading
        lock, taken = threading.{kind}(), threading.Event()
        def holder():
            with lock:
                taken.set()
                threading.Event().wait()
        threading.Thread(target=holder).start()
        taken.wait()
        if not os.fork():
            print("ready", flush=True)
            with lock:
                pass
        os.wait()
    """
    (child,) = procfs.children(ready(jobs.python(source, python(version))))
    process = look(settled(child)).process
    wait = process.threads[0].wait
    assert (process.forked, wait.kind, wait.holder, wait.holder_gone) == (True, kind.lower(), None, kind == "RLock")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_uncaught_exception_is_read_from_memory(jobs, version):
    source = """
        import atexit, threading
        atexit.register(threading.Event().wait)
        raise MemoryError("ready")
    """
    assert look(ready(jobs.python(source, python(version)))).process.uncaught == "MemoryError: ready"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_rank_that_the_job_set_itself(jobs, version):
    source = """
        import os, signal, socket
        os.environ.update(RANK="3", WORLD_SIZE="4")
        pair = socket.socketpair()
        print("ready", flush=True)
        signal.pause()
    """
    process = look(ready(jobs.python(source, python(version)))).process
    assert (process.rank, process.world_size) == (3, 4)


def test_an_unknown_version_gives_no_holder(jobs, monkeypatch):
    monkeypatch.delitem(LAYOUTS, sys.version_info.minor)
    process = look(ready(jobs.start(sys.executable, PROGRAM))).process
    assert {(thread.wait.holder, thread.wait.holder_gone) for thread in process.threads} == {(None, False)}
    assert "are not known" in process.gaps[0]
    assert running(process, "awaits_lock")


def test_a_program_that_is_only_called_python(jobs):
    impostor = shutil.copy(shutil.which("sleep"), jobs.folder / "python3.11")
    process = look(settled(jobs.start(impostor, 1000).pid)).process
    assert process.threads[0].wait.kind == "sleep"
    assert process.gaps[0].startswith("No Python stacks: py-spy failed")


def test_the_stack_of_a_vanished_thread_is_kept(jobs):
    source = """
        import ctypes, os, threading
        def vanishes():
            ctypes.CDLL(None).pthread_exit(None)
        threading.Thread(target=vanishes).start()
        while len(os.listdir("/proc/self/task")) > 1:
            os.sched_yield()
        print("ready", flush=True)
        threading.Event().wait()
    """
    assert running(look(ready(jobs.python(source))).process, "vanishes").tid is None
