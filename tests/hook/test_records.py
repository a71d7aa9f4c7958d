"""What the hook records on each CPython, while the job's output and status stay as they were."""

import signal

import pytest

from tests.hook.outcomes import execute, unchanged
from tests.support.pythons import VERSIONS, python


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def job(version, tmp_path):
    return lambda source: unchanged(python(version), source, tmp_path)


def test_healthy_job_gets_no_thread_no_record_and_no_listing_code(job):
    outcome = job("""
        import os, pickle, sys
        print(len(os.listdir("/proc/self/task")), sys.excepthook is sys.__excepthook__, sys.path[1:])
        print(pickle.loads(pickle.dumps(os.kill)) is os.kill, os.kill, sys.exit.__doc__)
        print([name for name in sys.modules if "listing" in name or name == "gc"])
        import threading
        print(type(getattr(threading, "get_native_id", len)))
    """)
    assert (outcome.status, outcome.output[:6], outcome.records) == (0, "1 True", [])


def test_uncaught_exception(job):
    outcome = job("""
        def step():
            raise ValueError("secret")
        step()
    """)
    (record,) = outcome.records
    assert (record["kind"], record["text"], record["frames"][0][::2]) == ("exception", "ValueError", ("step", 3))
    assert "secret" not in str(record)


def test_exception_that_cannot_be_printed(job):
    outcome = job("""
        class Odd(Exception):
            def __str__(self):
                raise RuntimeError
        raise Odd
    """)
    assert [record["text"] for record in outcome.records] == ["Odd"]


def test_deep_failure_with_a_long_message_fits_one_write(job):
    outcome = job("""
        def down(depth):
            if depth:
                down(depth - 1)
            raise MemoryError("\\u20ac" * 9000)
        down(100)
    """)
    assert [record["kind"] for record in outcome.records] == ["exception", "listing"]
    assert all(len(ascii(record)) < 4096 for record in outcome.records)


@pytest.mark.parametrize("own_hook", [False, True])
def test_thread_exception(job, own_hook):
    outcome = job(f"""
        import sys, threading
        if {own_hook}:
            threading.excepthook = lambda details: print("mine")
        for target in (sys.exit, lambda: 1 / 0):
            thread = threading.Thread(target=target, name="feeder")
            thread.start()
            thread.join()
    """)
    assert [(r["kind"], r["thread"], r["text"]) for r in outcome.records] == [
        ("thread-exception", "feeder", "ZeroDivisionError")
    ]


@pytest.mark.parametrize(("call", "status"), [("sys.exit(3)", 3), ("exit('why')", 1), ("sys.exit()", 0)])
def test_exit(job, call, status):
    outcome = job(f"import sys\n{call}")
    assert (outcome.status, [record["status"] for record in outcome.of("exit")]) == (status, [status])
    assert len(outcome.of("shutdown")) == bool(status)


def test_error_that_a_stack_without_the_script_prints_is_none(job):
    """That is how a greenlet's stack looks."""
    outcome = job("""
        import sys
        def attempt():
            try:
                bytearray(1 << 60)
            except MemoryError:
                sys.excepthook(*sys.exc_info())
        import atexit
        atexit.register(attempt)
    """)
    assert outcome.records == []


def test_error_that_is_printed_and_survived_is_none(job):
    outcome = job("""
        import sys
        def attempt():
            try:
                1 / 0
            except Exception:
                sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()
                sys.excepthook(*sys.exc_info())
        attempt()
    """)
    assert outcome.records == []


@pytest.mark.parametrize("ending", ["pass", "sys.exit(4)", "os._exit(4)", "sys.__excepthook__(*details)"])
def test_own_excepthook(job, ending):
    outcome = job(f"""
        import os, sys
        def mine(*details):
            print("mine", flush=True)
            {ending}
        sys.excepthook = mine
        bytearray(1 << 50)
    """)
    assert [record["failure"] for record in outcome.of("exception")] == ["MemoryError: "]
    assert len(outcome.of("listing")) == 1


def test_own_excepthook_is_noticed_before_the_wait_for_threads(job):
    outcome = job("""
        import os, select, sys, threading
        sys.excepthook = lambda *details: None
        def leave_abruptly():
            if "HANGDOC_HOOK_PIPE" in os.environ:
                pipe = "/proc/{}/fd/{}".format(*os.environ["HANGDOC_HOOK_PIPE"].split(":"))
                select.select([open(pipe)], [], [])
            os.execv("/bin/true", ["true"])
        threading.Thread(target=leave_abruptly).start()
        1 / 0
    """)
    assert [record["kind"] for record in outcome.records] == ["exception"]


def test_only_a_worker_that_died_is_a_death(job):
    outcome = job("""
        import multiprocessing, os, signal, subprocess
        context = multiprocessing.get_context("fork")
        with context.Pool(1, maxtasksperchild=1) as pool:
            pool.map(abs, range(3), 1)
        terminated = context.Process(target=signal.pause)
        killed = context.Process(target=lambda: os.kill(os.getpid(), signal.SIGKILL))
        failed = context.Process(target=os._exit, args=(5,))
        for worker in (terminated, killed, failed):
            worker.start()
            if worker is terminated:
                worker.terminate()
            worker.join()
        subprocess.call(["false"])
    """)
    asked = {(record["pid"], record["status"]) for record in outcome.of("asked")}
    deaths = [record["status"] for record in outcome.of("death") if (record["pid"], record["status"]) not in asked]
    assert deaths == [-signal.SIGKILL, 5]


def test_only_a_fork_among_threads_is_recorded(job):
    outcome = job("""
        import os, threading, warnings
        warnings.simplefilter("ignore")
        def fork():
            pid = os.fork()
            os.waitpid(pid, 0) if pid else os._exit(0)
        fork()
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        fork()
    """)
    (record,) = outcome.records
    assert (record["kind"], record["threads"], record["frames"][0][0]) == ("fork", 2, "fork")


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_error_of_a_watched_function_keeps_its_traceback(job):
    assert "ChildProcessError" in job("import os\nos.waitpid(-1, 0)").errors


def test_job_that_closed_its_files_or_lost_hangdoc(version, tmp_path):
    (tmp_path / "job.py").write_text("import os\nos.closerange(3, 999)\nbytearray(1 << 50)")
    assert len(execute([python(version), "job.py"], tmp_path).records) == 2
    plain = execute([python(version), "job.py"], tmp_path, hooked=False)
    for lost in ("", "1:2", "999999999:3:4:1"):
        assert execute(["env", f"HANGDOC_HOOK_PIPE={lost}", python(version), "job.py"], tmp_path) == plain


@pytest.mark.parametrize(("rest", "statuses"), [("pass", [1, 0]), ("raise", [1])])
@pytest.mark.parametrize("start", ["trial()", "worker = Process(target=trial); worker.start(); worker.join()"])
def test_a_failing_exit_that_is_caught_is_taken_back(job, version, start, rest, statuses):
    outcome = job(f"""
        import multiprocessing, sys
        Process = multiprocessing.get_context("fork").Process
        def trial():
            try:
                sys.exit(1)
            except SystemExit:
                {rest}
        {start}
    """)
    if "worker" in start and version == "3.6":  # There a worker's exit waits for no thread, and so cannot hang.
        statuses, rest = [1], "pass"
    assert [record["status"] for record in outcome.of("exit")] == statuses
    assert len(outcome.of("shutdown")) == (rest == "raise")


def test_an_alarm_is_recorded_only_if_it_would_end_the_process(job):
    outcome = job("""
        import signal
        print(signal.alarm(100), signal.alarm(0) > 0, signal.setitimer(signal.ITIMER_REAL, 50.5), signal.alarm)
        signal.signal(signal.SIGALRM, print)
        signal.alarm(200)
    """)
    assert [record["seconds"] for record in outcome.of("alarm")] == [100, 0, 50.5]


def test_a_pool_whose_tasks_fail_behaves_as_before(job):
    outcome = job("""
        import gc, inspect, traceback, weakref
        from concurrent.futures import Future, ThreadPoolExecutor
        from multiprocessing.pool import ThreadPool
        from unittest import mock
        class Batch:
            pass
        def fail(batch):
            raise ValueError
        batch = Batch()
        with ThreadPoolExecutor(1) as pool, ThreadPool(1) as other:
            error = pool.submit(fail, batch).exception()
            print(len(traceback.extract_tb(error.__traceback__)), other.apply(abs, (-1,)))
            other.apply_async(fail, (0,)).wait()
        alive = weakref.ref(batch)
        del batch, error
        gc.collect()
        Future().set_exception(exception=KeyError())
        mock.create_autospec(Future)().set_exception(KeyError())
        print(alive(), inspect.signature(Future.set_exception), Future.set_exception.__qualname__)
    """)
    assert (outcome.status, outcome.output.splitlines()[1][:4]) == (0, "None")


def test_a_failed_tasks_error_is_delivered_before_it_is_noted_without_the_frames_that_raise_it_again(version, tmp_path):
    source = """if True:
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        from multiprocessing.pool import ThreadPool
        noted, is_ready = sys.modules["_hangdoc_hook"].FAILED_TASKS, threading.Event()
        def first():
            is_ready.wait()
            raise ValueError
        def second():
            raise KeyError
        def collect(future):
            try:
                future.result()
            except ValueError:
                print(len(noted))
        with ThreadPoolExecutor(1) as executor:
            executor.submit(first).add_done_callback(collect)
            is_ready.set()
        pool = ThreadPool(1)
        pool.apply_async(second, error_callback=lambda _: print(len(noted)))
        pool.close()
        pool.join()
        print(*(code.co_name for _, frames, _ in noted for code, _ in frames if code.co_filename == "<string>"))
    """
    outcome = execute([python(version), "-c", source], tmp_path)

    assert outcome.output.split() == (["0", "0"] if version in ("3.6", "3.7") else ["0", "1", "first", "second"])
