"""Pastes written for these tests, in the forms that the tools print."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hangdoc import api
from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.diagnose.pasted import sides
from hangdoc.parse.stacks import read_stacks


def gdb(*threads):
    """Each thread is `function` or `function@library`, innermost first."""
    lines = []
    for number, thread in enumerate(threads, start=2):
        lines.append(f"Thread {number} (Thread 0x7f00000{number:05} (LWP {100 + number})):")
        for depth, (function, _, library) in enumerate(frame.partition("@") for frame in thread.split()):
            lines.append(f"#{depth}  0x00007f0000001000 in {function} (){f' from /lib/{library}' * bool(library)}")
    return "\n".join(lines)


def ctrl_c(*frames):
    """Outermost first; a path without `/` in front is a library's."""
    places = (frame.split(":") for frame in frames)
    lines = (f'  File "{"/usr/lib/python3.9/" * (file[0] != "/")}{file}", line 5, in {name}\n' for file, name in places)
    return f"Traceback (most recent call last):\n{''.join(lines)}KeyboardInterrupt\n"


def kernel(*functions):
    return "".join(f"[<0>] {function}+0x10/0x80\n" for function in functions)


WORKER = ("multiprocessing/process.py:_bootstrap", "multiprocessing/process.py:run")
ARBITER = ("/t.py:<module>", "gunicorn/arbiter.py:spawn_worker")
LOGS = ("/t.py:serve", "logging/__init__.py:acquire")
AWAITS_A_FUTURE = ("/t.py:work", "concurrent/futures/_base.py:result", "threading.py:wait")
PARKED = "pthread_cond_wait Eigen::ThreadPoolTempl<E>::WaitForWork Eigen::ThreadPoolTempl<E>::WorkerLoop start_thread"
TWO_LOCKS = """Thread 7 (idle): "MainThread"
    PyThread_acquire_lock_timed (libpython3.11.so.1.0)
    step (train.py:9)
Thread 8 (idle): "saver"
    PyThread_acquire_lock_timed (libpython3.11.so.1.0)
    save (train.py:4)
"""
ONE_SIDE = [
    (
        "executor-task",
        ctrl_c("/t.py:<module>", "concurrent/futures/_base.py:__exit__", "concurrent/futures/thread.py:shutdown"),
    ),
    ("peer-is-silent", ctrl_c("/t.py:<module>", "ssl.py:do_handshake")),
    ("holder-blocked", gdb("pthread_cond_timedwait take_gil PyGILState_Ensure notify@libx.so start_thread")),
    ("loader-lock", gdb("pthread_cond_timedwait take_gil PyGILState_Ensure ffi_closure dl_iterate_phdr")),
    ("ring", gdb("__lll_lock_wait pthread_mutex_lock Cache::Get@libx.so", PARKED)),
    ("ring", ctrl_c("/t.py:<module>", "logging/__init__.py:handle", "logging/__init__.py:acquire")),
    ("ring", TWO_LOCKS),
    ("generator-thread-ended", gdb("syscall tensorflow::data::Prefetch::Iterator::~Iterator Py_FinalizeEx")),
    ("reader-waits-for-writer", ctrl_c("/t.py:<module>", "subprocess.py:wait") + kernel("pipe_write", "vfs_write")),
    ("import-lock", ctrl_c("/t.py:<module>", "importlib/_bootstrap.py:acquire")),
    ("handler-reenters", gdb("pthread_mutex_lock on_term@libx.so __restore_rt log@libx.so")),
    ("finaliser-reenters", ctrl_c("/t.py:<module>", "/t.py:__del__", "logging/__init__.py:acquire")),
    ("inherited-lock", ctrl_c(*WORKER, "/t.py:work", "logging/__init__.py:acquire")),
    ("thread-pool", gdb("gomp_team_barrier_wait_end@libgomp.so.1 at::parallel_for@libtorch.so PyObject_Call")),
    ("queue-not-drained", ctrl_c(*WORKER, "multiprocessing/queues.py:_finalize_join", "threading.py:join")),
    ("library-destructor", gdb("pthread_join stop@libx.so _dl_close_worker dlclose main")),
    ("inside-driver", gdb("??@libcuda.so.1 ??@libcuda.so.1 Stream::Wait@libx.so start_thread")),
    ("inside-driver", kernel("os_acquire_rwlock_write", "_nv0123rm", "nvidia_ioctl")),
    ("busy-loop", gdb("sched_yield wait_for_flag@libx.so main")),
    ("in-kernel", kernel("rpc_wait_bit_killable", "nfs_getattr", "do_syscall_64")),
    ("tensorflow-resource", gdb("syscall nsync::nsync_cv_wait tensorflow::data::Prefetch::Iterator::~Iterator")),
    ("thread-never-stopped", ctrl_c("threading.py:_shutdown")),
    ("no-producer", ctrl_c("/t.py:<module>", "queue.py:get", "threading.py:wait")),
    ("pytorch-worker", 'Thread 7 (idle): "MainThread"\n    _try_get_data (torch/utils/data/dataloader.py:9)\n'),
    ("pytorch-worker", ctrl_c("/t.py:f", "site-packages/torch/utils/data/dataloader.py:_get_data").replace("/", "\\")),
]
NO_CAUSE = [
    gdb(PARKED, PARKED),
    gdb("syscall nsync::nsync_cv_wait tensorflow::DirectSession::WaitForNotification TF_SessionRun", PARKED),
    gdb("sched_yield __kmp_fork_barrier __kmp_launch_thread", "gomp_barrier_wait_end gomp_thread_start start_thread"),
    gdb("gomp_team_barrier_wait_end GOMP_parallel PyObject_Call", "gomp_barrier_wait_end gomp_thread_start"),
    gdb("poll@libc.so.6 ??@libcuda.so.1 ??@libcuda.so.1 start_thread@libpthread.so.0 clone@libc.so.6"),
    gdb("sched_yield blas_thread_server@libopenblas.so.0 start_thread"),
    ctrl_c("/t.py:<module>", "site-packages/tensorflow/python/eager/execute.py:quick_execute"),
    ctrl_c("/t.py:<module>", "multiprocessing/process.py:join", "multiprocessing/popen_fork.py:poll"),
    ctrl_c("/t.py:<module>", "asyncio/base_events.py:_run_once", "selectors.py:select"),
    ctrl_c(
        *WORKER,
        "multiprocessing/pool.py:worker",
        "multiprocessing/queues.py:get",
        "multiprocessing/synchronize.py:__enter__",
    ),
    ctrl_c(*WORKER, "/t.py:work", "multiprocessing/queues.py:get", "multiprocessing/connection.py:_recv"),
    ctrl_c("threading.py:_bootstrap", "threading.py:run", "/t.py:prefetch", "queue.py:put", "threading.py:wait"),
    kernel("futex_wait_queue", "futex_wait", "do_futex", "do_syscall_64"),
]


@pytest.mark.parametrize(("expected", "paste"), ONE_SIDE, ids=[name for name, _ in ONE_SIDE])
def test_one_side_is_suspected_with_what_to_collect(expected, paste):
    diagnosis = diagnose(read_stacks(paste))
    assert (diagnosis.verdict, diagnosis.findings[0].id) == ("unknown", expected)
    assert diagnosis.findings[0].certainty == "suspected"
    assert "hangdoc attach" in diagnosis.collect


@pytest.mark.parametrize("paste", NO_CAUSE, ids=range(len(NO_CAUSE)))
def test_idle_threads_and_plain_callers_give_no_finding(paste):
    snapshot = read_stacks(paste)
    diagnosis = diagnose(snapshot)
    assert snapshot.processes
    assert (diagnosis.findings, diagnosis.fingerprint) == ((), "")
    assert "thread apply all bt" in diagnosis.collect


def test_both_sides_are_a_match_but_no_proof():
    paste = gdb("take_gil PyGILState_Ensure dl_iterate_phdr start_thread", "pthread_mutex_lock dlopen PyObject_Call")
    diagnosis = diagnose(read_stacks(paste))
    assert [(finding.id, finding.certainty) for finding in diagnosis.findings] == [("loader-lock", "matched")]
    assert not diagnosis.collect


def test_every_side_names_a_signature_and_has_a_paste_here():
    assert {side.signature for side in sides()} <= {name for name, _ in ONE_SIDE} & set(Catalogue().entries)


def test_a_parent_that_joins_a_worker_was_not_forked():
    joining = ctrl_c("/t.py:<module>", "multiprocessing/process.py:join", "multiprocessing/popen_fork.py:poll")
    worker = """Thread 7 (idle): "MainThread"
    _bootstrap (multiprocessing/process.py:3)
    _launch (multiprocessing/popen_fork.py:7)
    """
    assert [read_stacks(paste).processes[0].forked for paste in (joining, worker)] == [False, True]


@pytest.mark.parametrize(
    ("start", "frames", "expected"),
    [
        ("", (*ARBITER, "gunicorn/workers/base.py:init_process", *LOGS), "inherited-lock"),
        ("", (*ARBITER, *LOGS), "ring"),
        ("Process ForkPoolWorker-2:\n", (*WORKER, *AWAITS_A_FUTURE), "inherited-helper"),
        ("Process SpawnPoolWorker-2:\n", (*WORKER, *AWAITS_A_FUTURE), None),
    ],
)
def test_signs_of_a_fork_come_before_another_thread(start, frames, expected):
    findings = diagnose(read_stacks(start + ctrl_c(*frames))).findings

    assert next((finding.id for finding in findings), None) == expected


LINES = sorted({line for paste in (*dict(ONE_SIDE).values(), *NO_CAUSE) for line in paste.splitlines()})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=30))
def test_any_mixture_of_lines_is_diagnosed_and_rendered_without_a_verdict_or_a_proof(lines):
    snapshot = read_stacks("\n".join(lines))
    incident = api.Incident(snapshot, diagnose(snapshot))
    assert all(finding.certainty != "proved" for finding in incident.diagnosis.findings)
    assert all("unknown" in api.render(incident, format).lower() for format in ("text", "markdown", "html"))
