"""What threads and handlers reach, in real processes of every version."""

import os
import sys
from types import SimpleNamespace

import pytest

from hangdoc.linux import procfs
from hangdoc.model.reach import Reach
from tests.capture.cpython.reach_jobs import parked, printed, reach_of
from tests.support.jobs import PROGRAMS, Jobs
from tests.support.pythons import VERSIONS, python

WAITS = [
    "lock",
    "rlock",
    "condition",
    "semaphore",
    "barrier",
    "queue",
    "simple queue",
    "future",
    "futures",
    "completion",
    "result",
    "process",
    "child",
    "shared semaphore",
    "connection",
    "socket",
    "loop",
]


@pytest.mark.parametrize("version", VERSIONS)
def test_each_way_of_getting_hold_of_an_event_is_found_and_its_twin_is_cleared(jobs, version):
    job = jobs.start(python(version), PROGRAMS / "capture/reach_ways.py")
    cases = printed(job)
    found = reach_of(parked(job.pid), skip=[job.pid])
    unknown = {way for way, ((waker, _), (twin, _)) in cases.items() if not {waker, twin} <= found.threads.keys()}
    # A dead slot of a value stack may point at another thread's ctypes object, so the list is not exact.
    assert {"ctypes_callback", "ctypes_object"} <= unknown
    assert len(unknown) < len(cases) / 5
    cases = {way: threads for way, threads in cases.items() if way not in unknown}
    missed = [way for way, ((waker, waiter), _) in cases.items() if waiter not in found.threads[waker].threads]
    not_cleared = [way for way, (_, (twin, waiter)) in cases.items() if waiter in found.threads[twin].threads]
    assert (missed, not_cleared) == ([], [])


@pytest.fixture(scope="module", params=VERSIONS)
def job(request, tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("reach"))
    try:
        started = jobs.start(python(request.param), PROGRAMS / "capture/reach_effects.py")
        said = printed(started)
        tids = said["tids"]
        # Before 3.8, one of a pool's own threads polls.
        pools = set(procfs.numbers(f"/proc/{started.pid}/task")) - {started.pid, *tids.values()}
        found = reach_of(parked(started.pid, restless={tids["beats"], *pools}))
        inodes = {mapping.inode for mapping in procfs.AddressSpace(started.pid).mappings if "/sem." in mapping.path}
    finally:
        jobs.end()
    reach = {name: found.threads.get(tid) for name, tid in tids.items()}
    return SimpleNamespace(pid=started.pid, tids=tids, reach=reach, found=found, inodes=inodes, **said["facts"])


def test_the_holder_of_what_a_thread_waits_on_can_wake_that_thread_alone(job):
    waiters = {job.tids[f"waits for {wait}"]: wait for wait in WAITS}
    woken = {wait: [waiters[tid] for tid in job.reach[f"holds {wait}"].threads if tid in waiters] for wait in WAITS}
    assert woken == {wait: [wait] for wait in WAITS}


def test_a_thread_can_end_the_join_of_itself(job):
    assert job.reach["joined"].threads == (job.tids["joins"],)


def test_a_heartbeat_that_keeps_running_is_cleared(job):
    beats = job.reach["beats"]
    assert beats == Reach(descriptors=beats.descriptors, users_code=True)
    assert not {job.pipe, job.socket, job.connection} & set(beats.descriptors)


def test_descriptors(job):
    owned = {"holds file": job.file, "holds socket": job.socket, "holds connection": job.connection}
    for name, descriptor in (owned | dict.fromkeys(("writes", "unlocks", "opens"), job.pipe)).items():
        assert descriptor in job.reach[name].descriptors, name
    assert job.reach["only prints the number"].descriptors == (1, 2)


def test_semaphores_and_children(job):
    (inode,) = job.reach["holds shared semaphore"].semaphores
    assert inode in job.inodes
    assert (job.reach["holds child"].children, job.reach["holds process"].children) == ((job.child,), (job.process,))
    assert job.process in job.reach["lists children"].children
    assert (job.reach["holds lock"].semaphores, job.reach["holds lock"].children) == ((), ())


def test_signals_and_programs(job):
    signalling = {"kills", "interrupts", "sets an alarm", "exits", "holds kill", "runs kill", "is a library"}
    others = ("runs", "speaks of killing", "uses a library", "holds child", "holds process", "writes")
    assert {name for name in (*signalling, *others) if job.reach[name].signals} == signalling


def test_packages(job):
    assert (job.reach["uses a library"].packages, job.reach["kills"].packages) == (("installed",), ())


def test_code_that_lists_the_threads_reaches_what_they_were_given(jobs):
    started = jobs.python("""
        import threading, time
        def start(target, *args):
            thread = threading.Thread(target=target, args=args)
            thread.start()
            return thread.native_id
        waiter = start(threading.Event().wait)
        lister = start(lambda: (time.sleep(3600), threading.enumerate()))
        twin = start(lambda: (time.sleep(3600), threading.current_thread()))
        print([waiter, lister, twin], "ready", sep="\\n", flush=True)
    """)
    waiter, lister, twin = printed(started)
    found = reach_of(parked(started.pid)).threads
    assert (waiter in found[lister].threads, waiter in found[twin].threads) == (True, False)


def test_code_that_can_find_any_object_is_unknown(job):
    asking = {"asks the collector", "asks for frames", "asks for a module", "imports by name", "evaluates"}
    assert {name for name, reach in job.reach.items() if reach is None} == {*asking, "imports late"}
    assert any("can get hold of any object" in gap for gap in job.found.gaps)


def test_handlers(job):
    handlers = job.found.handlers
    assert set(handlers) == {"TERM", "USR1", "USR2", "HUP", "QUIT", "RTMIN+1", "WINCH"}
    assert handlers["TERM"].threads == (job.pid,)
    assert handlers["USR1"] == Reach(users_code=True)
    assert [name for name in ("USR2", "HUP", "QUIT") if handlers[name].raises] == ["USR2", "QUIT"]
    assert handlers["HUP"].exits
    assert handlers["WINCH"] is None, "the event loop runs a callback of its own for it"


def test_a_handler_reaches_the_loop_that_the_main_thread_runs(jobs):
    started = jobs.python("""
        import asyncio, signal
        signal.signal(signal.SIGTERM, lambda *_: asyncio.get_running_loop().stop())
        signal.signal(signal.SIGUSR1, lambda *_: None)
        async def main():
            print("ready", flush=True)
            await asyncio.Event().wait()
        asyncio.run(main())
    """).says("ready")
    handlers = reach_of(parked(started.pid)).handlers
    assert (handlers["TERM"].threads, handlers["USR1"].threads) == ((started.pid,), ())


@pytest.mark.parametrize("use", ["print('beat')", "1 / 0"])
def test_a_thread_reaches_the_hooks_that_the_user_has_set(jobs, use):
    hook = "sys.stdout = Hook()" if "print" in use else "threading.excepthook = Hook().write"
    started = jobs.python(f"""
        import sys, threading, time
        done = threading.Event()
        class Hook:
            def write(self, text): done.set()
        threading.Thread(target=lambda: (time.sleep(3600), {use}), daemon=True).start()
        print("ready", flush=True)
        {hook}
        done.wait()
    """).says("ready")
    (reach,) = reach_of(parked(started.pid), skip=[started.pid]).threads.values()
    assert reach.threads == (started.pid,)


@pytest.mark.parametrize(("module", "followed"), [("wandb.sdk.lib.console_capture", False), ("other.capture", True)])
def test_only_a_listed_tap_on_the_output_is_not_followed(jobs, module, followed):
    started = jobs.python(f"""
        import sys, threading, time
        done = threading.Event()
        tap = dict(__name__={module!r}, __file__="/site-packages/capture.py", done=done)
        exec("def write(text): done.set()", tap)
        threading.Thread(target=lambda: (time.sleep(3600), print()), daemon=True).start()
        print("ready", flush=True)
        sys.stdout.write = tap["write"]
        done.wait()
    """).says("ready")
    (reach,) = reach_of(parked(started.pid), skip=[started.pid]).threads.values()
    assert bool(reach.threads) == followed


@pytest.mark.parametrize("replaced", ["builtins.print", "warnings.formatwarning"])
@pytest.mark.parametrize(
    ("folder", "body", "enters", "wakes"),
    [
        ("site-packages", "Engine()", False, False),
        ("site-packages", "hand_on(text)", False, True),
        ("site-packages", "engine.lines.put(text)", False, True),
        ("home", "Engine()", True, True),
    ],
    ids=["only shows it", "queues it", "queues it in an object", "is the user's own"],
)
def test_a_packages_replacement_for_print_leads_only_to_its_data(jobs, replaced, folder, body, enters, wakes):
    library = f"""
        import queue
        lines = queue.Queue()
        class Engine:
            def __init__(self): self.lines = lines
        engine = Engine()
        def hand_on(text): lines.put(text)
        def show(text, *more): {body}
    """
    (jobs.folder / folder).mkdir()
    jobs.script(library, f"{folder}/lab.py")
    started = jobs.python(f"""
        import builtins, sys, threading, time, warnings
        sys.path.append({folder!r})
        import lab
        threading.Thread(target=lambda: (time.sleep(3600), print(), warnings.warn("")), daemon=True).start()
        {replaced} = lab.show
        sys.stdout.write("ready\\n")
        sys.stdout.flush()
        lab.lines.get()
    """).says("ready")

    (reach,) = reach_of(parked(started.pid), skip=[started.pid]).threads.values()
    assert ("lab" in reach.packages, bool(reach.threads)) == (enters, wakes)


def test_any_thread_may_end_a_wait_whose_lock_is_not_identified(jobs):
    started = jobs.python("""
        import os, threading, time
        read_end, write_end = os.pipe()
        file = open(write_end, "wb")
        bystander = threading.Thread(target=time.sleep, args=(3600,), daemon=True)
        bystander.start()
        writer = threading.Thread(target=file.write, args=(bytes(1 << 20),), daemon=True)
        writer.start()
        os.read(read_end, 1)  # The writer now holds the file's own lock, until the pipe is emptied.
        print(bystander.native_id, "ready", sep="\\n", flush=True)
        file.flush()
    """)
    bystander = printed(started)
    assert reach_of(parked(started.pid)).threads[bystander].threads == (started.pid,)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_library_that_reads_a_file_is_told_from_one_that_reads_a_descriptor(jobs, version):
    source = """
        import os, threading, time
        pipe, library = os.pipe(), dict(os=os, time=time, __name__="lib", __file__="/site-packages/lib.py")
        text = "def wait(): time.sleep(3600)\\n"
        text += "def raw(fd, file): wait(); os.sep; os.read(fd, 1)\\n"
        text += "def imports(fd, file): wait(); from os import read; read(fd, 1)\\n"
        text += "def twin(fd, file): wait(); os.sep; file.read(1)"
        exec(compile(text, library["__file__"], "exec"), library)
        tids = []
        for name in ("raw", "imports", "twin"):
            before = set(os.listdir("/proc/self/task"))
            threading.Thread(target=library[name], args=(pipe[0], None), daemon=True).start()
            tids += map(int, set(os.listdir("/proc/self/task")) - before)
        print([*tids, pipe[0]], "ready", sep="\\n", flush=True)
        threading.Event().wait()
    """
    job = jobs.python(source, python(version))
    *threads, pipe = printed(job)
    found = reach_of(parked(job.pid), skip=[job.pid]).threads
    raw, imports, twin = (pipe in found[tid].descriptors for tid in threads)

    assert raw
    assert imports
    # From 3.11 on, a counter in an inline cache can pass for the name of `os`, which only ever spares a job.
    if version in VERSIONS[: VERSIONS.index("3.11")]:
        assert not twin


def test_a_server_for_metrics_is_cleared_and_one_that_hands_over_requests_is_not(jobs):
    started = jobs.python("""
        import http.server, json, os, queue, threading, prometheus_client
        orders, pipe = queue.Queue(), os.pipe()
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self): orders.put(self.path)
        _, metrics = prometheus_client.start_http_server(0, addr="127.0.0.1")
        server = threading.Thread(target=http.server.HTTPServer(("127.0.0.1", 0), Handler).serve_forever, daemon=True)
        server.start()
        print(json.dumps([metrics.native_id, server.native_id, pipe]), "ready", sep="\\n", flush=True)
        orders.get()
    """)
    metrics, server, pipe = printed(started)
    found = reach_of(parked(started.pid, restless=(metrics, server))).threads
    assert (found[metrics].threads, found[metrics].packages) == ((), ("prometheus_client",))
    assert not set(pipe) & set(found[metrics].descriptors)
    assert found[server].threads == (started.pid,)


def test_the_buffers_of_an_unknown_c_type_are_searched(jobs):
    include = f"{sys.base_prefix}/include/python3.{sys.version_info.minor}"
    if not os.path.exists(f"{include}/Python.h"):
        pytest.skip("Python.h is not installed")
    source = """
        #include <Python.h>
        typedef struct { PyObject_HEAD PyObject ***outer; } Box;
        static int init(Box *self, PyObject *arguments, PyObject *keywords) {
            self->outer = calloc(4, 8);
            self->outer[2] = calloc(20, 8);
            self->outer[2][17] = Py_NewRef(PyTuple_GetItem(arguments, 0));
            return 0;
        }
        static PyTypeObject type = {PyVarObject_HEAD_INIT(NULL, 0) "box.Box", sizeof(Box), .tp_init = (initproc)init};
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "box"};
        PyObject *PyInit_box(void) {
            PyObject *module = PyModule_Create(&definition);
            type.tp_new = PyType_GenericNew;
            PyModule_AddType(module, &type);
            return module;
        }
    """
    jobs.library(source, f"-I{include}", name="box.so")
    started = jobs.python("""
        import box, threading, time
        done = threading.Event()
        def keep(held): time.sleep(3600)
        threads = [threading.Thread(target=keep, args=(box.Box(each),)) for each in (done, threading.Event())]
        for thread in threads: thread.start()
        print([thread.native_id for thread in threads], "ready", sep="\\n", flush=True)
        done.wait()
    """)
    waker, twin = printed(started)
    found = reach_of(parked(started.pid)).threads
    assert (found[waker].threads, found[twin].threads) == ((started.pid,), ())


def test_a_lazy_import_leads_where_it_would_once_used(jobs):
    jobs.script("import threading\nwanted, other = threading.Event(), threading.Event()", "signs.py")
    jobs.script("", "later.py")
    source = """
        import json, threading, time
        import signs as loaded
        lazy from signs import other, wanted
        lazy import later
        def sets(): time.sleep(1000); wanted.set()
        def sets_another(): time.sleep(1000); other.set()
        def loads(): time.sleep(1000); later.go()
        threads = [threading.Thread(target=each) for each in (sets, sets_another, loads)]
        for thread in threads:
            thread.start()
        print(json.dumps([thread.native_id for thread in threads]), "ready", sep="\\n", flush=True)
        loaded.wanted.wait()
    """
    job = jobs.python(source, python("3.15"))
    sets, sets_another, loads = printed(job)
    found = reach_of(parked(job.pid), skip=[job.pid]).threads

    assert (job.pid in found[sets].threads, job.pid in found[sets_another].threads, loads in found) == (
        True,
        False,
        False,
    )
