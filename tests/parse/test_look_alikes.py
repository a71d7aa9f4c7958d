"""Inputs that are easy to misread, each also as people save and paste them. All names and numbers are invented."""

import json

import pytest

from hangdoc import api
from hangdoc.model.errors import HangdocError
from hangdoc.report import summary
from tests.parse.conftest import SAVED_AS

GIB = 1 << 30
GRAPH_ERROR = """\
Traceback (most recent call last):
  File "/opt/lab/run.py", line 12, in <module>
    model.fit(rows)
tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:

Detected at node head/MatMul defined at (most recent call last):
{frames}
{message}
\t [[{{{{node head/MatMul}}}}]]
"""
FRAMES = '  File "/opt/lab/net.py", line 5, in build\n\n' * 50
BFC_RAN_OUT = f"Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00GiB (rounded to {GIB})"
XLA_RAN_OUT = f"RESOURCE_EXHAUSTED: Out of memory while trying to allocate {GIB} bytes."
MEMORY = {
    "Ray's monitor": (
        "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.\n"
        "Memory on the node (ID: 1f) where the task (task ID: 2e, name=embed, pid=88, memory used=3.00GB) was running "
        "was 15.50GB / 16.00GB (0.968750), which exceeds the memory usage threshold of 0.95.",
        ("kill", "oom-monitor-kill", "killed process 88 (embed), which held 3.0 GiB. The host was at 15.5 GiB of 16.0"),
    ),
    "CuPy": (
        "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 1,073,741,824 bytes (allocated so far: "
        "7,516,192,768 bytes, limit set to: 8,053,063,680 bytes).",
        ("error", "oom-exhausted", "1.0 GiB did not fit beside the 7.0 GiB of 7.5 GiB"),
    ),
    "a TPU's program": (
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm. Used 17.00G of 16.00G hbm.\n\n"
        "  1. Size: 2.00G\n     Shape: f32[64,2048,4096]{2,1,0}\n  2. Size: 1.00G\n"
        "     Shape: f32[32,2048,4096]{2,1,0}",
        ("error", "oom-exhausted", "so 1.0 GiB too much. Its largest buffer is f32[64,2048,4096], of 2.0 GiB"),
    ),
    "XLA's scratch space": (
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2147483648 bytes.\n"
        "  preallocated temp allocation: 2.00GiB\n  total allocation: 9.00GiB\nPeak buffers:\n Buffer 1:\n"
        '  Size: 1.00GiB\n  Operator: op_name="dot" source_file="/opt/lab/net.py" source_line=7\n  Shape: f32[8,4]',
        (
            "error",
            "oom-program",
            "scratch space of a program that needs 9.0 GiB in all. Its largest buffer is f32[8,4] from net.py:7",
        ),
    ),
    "ONNX Runtime": (
        "RuntimeException: while running Conv node. Name:'/stem/Conv' Status Message: bfc_arena.cc:1 "
        "Failed to allocate memory for requested buffer of size 536870912",
        ("error", "oom-unknown", "512.0 MiB by /stem/Conv"),
    ),
    "vLLM": (
        "ValueError: (4.00 GiB KV cache is needed, which is larger than the available KV cache memory (2.50 GiB).",
        ("error", "oom-kv-cache", "needs 4.0 GiB, and 2.5 GiB is left"),
    ),
    "MPS": (
        "RuntimeError: MPS backend out of memory (MPS allocated: 8.00 GB, other allocations: 1.00 GB, max allowed: "
        "9.10 GB). Tried to allocate 256.00 MB on private pool.",
        ("error", "oom-exhausted", "9.0 GiB of 9.1 GiB"),
    ),
    "/dev/shm": (
        "ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).\n"
        "RuntimeError: DataLoader worker (pid 5) is killed by signal: Bus error.",
        ("error", "oom-shared-memory", "/dev/shm"),
    ),
    "an eviction": (
        "The node was low on resource: memory. Container fit was using 2097152Ki, which exceeds its request of 0.",
        ("kill", "oom-eviction", "container fit, which held 2.0 GiB"),
    ),
}
PASTES = {
    "a handler takes a Python lock": (
        "#0  0x00007f0000000010 in sem_wait () from /lib/libpthread.so.0\n"
        "#1  0x00007f0000000020 in PyThread_acquire_lock () at Python/thread_pthread.h:1\n"
        "#2  0x00007f0000000030 in note () at a.c:2\n#3  <signal handler called>\n"
        "#4  0x00007f0000000040 in note () at a.c:3",
        ("handler-reenters", None),
    ),
    "py-bt's built-in method": (
        "Traceback (most recent call first):\n  <built-in method acquire of _thread.RLock object at remote 0x7f00>\n"
        '  File "/usr/lib/python3.9/logging/__init__.py", line 9, in acquire\n'
        '  File "/opt/lab/run.py", line 4, in note',
        ("ring", "note"),
    ),
    "a destructor waits": (
        "* thread #1, queue = 'com.apple.main-thread'\n"
        "  * frame #0: 0x0000000100000010 libsystem_kernel.dylib`__psynch_cvwait + 8\n"
        "    frame #1: 0x0000000100000020 libx.dylib`x::Pool::~Pool() + 4",
        ("library-destructor", None),
    ),
    "two threads stand on `with`": (
        "Traceback for thread 8 (python) [] (most recent call last):\n"
        '    (Python) File "/opt/lab/run.py", line 4, in save\n'
        "        with self.file_lock:\n\nTraceback for thread 9 (python) [] (most recent call last):\n"
        '    (Python) File "/opt/lab/run.py", line 9, in load\n        with index_lock:',
        ("ring", "save"),
    ),
    "one thread runs": (
        'Thread 8 (idle): "MainThread"\n    wait (threading.py:1)\n    main (run.py:9)\n'
        'Thread 9 (active+gil): "parser"\n    match (re/__init__.py:1)\n    parse (run.py:4)',
        ("busy-loop", "parse"),
    ),
    "an executor's block": (
        'Thread 8 (idle): "MainThread"\n    join (threading.py:1)\n    shutdown (concurrent/futures/thread.py:2)\n'
        '    __exit__ (concurrent/futures/_base.py:3)\n    <module> (run.py:9)\nThread 9 (idle): "pool_0"\n'
        "    read (pyarrow/parquet/core.py:1)\n    load (run.py:4)\n    run (concurrent/futures/thread.py:5)",
        ("executor-task", "load"),
    ),
    "a silent socket": (
        'Thread 8 (idle): "MainThread"\n    readinto (socket.py:1)\n    fetch (run.py:4)',
        ("peer-is-silent", "fetch"),
    ),
    "dmesg -H": (
        "[Mar 4 08:15] task:python state:D stack: 0 pid: 77 ppid: 1 flags:0x00000002\n[  +0.000004] Call Trace:\n"
        "[  +0.000002]  schedule+0x10/0x20\n[  +0.000001]  uvm_release+0x10/0x20 [nvidia_uvm]",
        ("inside-driver", None),
    ),
}


def test_the_frames_that_define_an_op_are_no_stack(analyze):
    message = "OOM when allocating tensor with shape[1024,262144] and type float"
    snapshot = analyze(GRAPH_ERROR.format(frames=FRAMES, message=message)).snapshot

    [event] = snapshot.oom
    assert (event.op, event.requested_bytes, event.asked_at.line, snapshot.processes) == ("head/MatMul", GIB, 12, ())


@pytest.mark.parametrize(
    "text",
    [
        GRAPH_ERROR.format(frames=FRAMES, message="/data/cache.tempstate1; No space left on device"),
        GRAPH_ERROR.format(frames="", message="/data/a.png; Too many open files"),
        "ResourceExhaustedError: ./saved/model-3.tempstate12\n\t [[Node: save/save = SaveSlices[T=[DT_FLOAT]]",
    ],
)
def test_another_resource_is_not_memory(analyze, text):
    incident = analyze(text)

    assert (incident.snapshot.oom, incident.diagnosis.findings) == ((), ())
    assert "is not about memory" in incident.snapshot.gaps[-1]


def test_a_failure_leads_the_report_unless_the_stacks_show_a_cause(analyze):
    failure, _ = MEMORY["CuPy"]
    cut_off = 'Traceback (most recent call last):\n  File "/opt/lab/run.py", line 12, in train\n    step()'
    hang, _ = PASTES["a silent socket"]

    labels = [row.label for row in summary.rows(analyze(f"{failure}\n{cut_off}"))]
    assert labels[:4] == ["Memory", "Cause", "Fix", "Stacks"]
    labels = [row.label for row in summary.rows(analyze(f"{failure}\n{hang}"))]
    assert (labels[0], labels[-3:]) == ("Cause", ["Memory", "Cause", "Fix"])


def test_pinned_memory_is_the_hosts_though_cuda_reports_it(analyze):
    warnings = (
        f"failed to alloc {GIB} bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory\n"
        f"could not allocate pinned host memory of size: {GIB}\n"
    )
    failure = (
        f"Allocator (gpu_host_bfc) ran out of memory trying to allocate 1.00GiB (rounded to {GIB})\n"
        "ResourceExhaustedError: OOM when allocating tensor with shape[1024,262144] and type float on "
        "/job:localhost/replica:0/task:0/device:CPU:0 by allocator gpu_host_bfc"
    )

    [warned], [failed] = analyze(warnings + "step 1").snapshot.oom, analyze(warnings + failure).snapshot.oom
    assert (warned.severity, warned.device, warned.repeats) == ("warning", "CPU", 2)
    assert (failed.severity, failed.device, failed.requested_bytes) == ("error", "CPU:0", GIB)


@pytest.mark.parametrize(
    ("text", "library", "requested"),
    [
        ("ResourceExhaustedError:\n\nOut of memory error on GPU 1. Cannot allocate 1.000000GB memory", "paddle", GIB),
        (f"{BFC_RAN_OUT}\nExecution of replica 0 failed: {XLA_RAN_OUT}", "xla", GIB),
        (f"{BFC_RAN_OUT}\n{XLA_RAN_OUT}\nResourceExhaustedError: {XLA_RAN_OUT}", "tensorflow", GIB),
        ("could not make a handle - CUBLAS_STATUS_ALLOC_FAILED", "cuda", None),
    ],
)
def test_words_that_runtimes_share_go_to_the_one_that_speaks(analyze, text, library, requested):
    assert [(event.library, event.requested_bytes) for event in analyze(text).snapshot.oom] == [(library, requested)]


@pytest.mark.parametrize(("allocated", "finding"), [("8.99", "oom-exhausted"), ("8.00", "oom-unknown")])
def test_a_request_that_fits_only_by_rounding_found_the_pool_full(analyze, allocated, finding):
    figures = f"MPS allocated: {allocated} GB, other allocations: 3.00 MB, max allowed: 9.00 GB"
    incident = analyze(f"RuntimeError: MPS backend out of memory ({figures}). Tried to allocate 4.00 MB")

    assert [each.id for each in incident.diagnosis.findings] == [finding]


def test_a_log_level_before_a_bar_is_no_container(analyze):
    [event] = analyze("ERROR    | MemoryError").snapshot.oom

    assert "ERROR" not in (event.source or "")


def test_no_workers_killed_is_no_event(analyze):
    line = (
        "(raylet) node_manager.cc:1: {} Workers (tasks / actors) killed due to memory pressure (OOM), 1 Workers crashed"
    )

    assert analyze(line.format(0)).snapshot.oom == ()
    assert [event.victim for event in analyze(line.format(10)).snapshot.oom] == ["10 workers"]


@pytest.mark.parametrize("name", MEMORY)
def test_another_runtimes_failure(analyze, name):
    text, (severity, finding, words) = MEMORY[name]
    incident = analyze(text)

    [event], [found] = incident.snapshot.oom, incident.diagnosis.findings
    assert (event.severity, found.id) == (severity, finding)
    assert words in found.summary


@pytest.mark.parametrize("name", PASTES)
def test_the_odd_thread_is_suspected(analyze, name):
    text, (signature, function) = PASTES[name]
    first = analyze(text).diagnosis.findings[0]

    assert (first.id, first.certainty) == (signature, "suspected")
    assert next((culprit.function for culprit in first.culprits), None) == function


def test_pytest_timeouts_threads_are_kept_apart(analyze):
    text = (
        "+++++ Timeout +++++\n~~~~~ Stack of feeder (1401) ~~~~~\n"
        '  File "/opt/lab/feed.py", line 3, in feed\n    rows.put(row)\n'
        '  File "/usr/lib/python3.12/queue.py", line 1, in put\n    self.not_full.wait()\n'
        '~~~~~ Stack of MainThread (1402) ~~~~~\n  File "/opt/lab/test_feed.py", line 8, in test_feed\n'
        "    feeder.join()\n"
        '  File "/usr/lib/python3.12/threading.py", line 2, in join\n    self._wait_for_tstate_lock()\n'
        "+++++ Timeout +++++"
    )
    [process] = analyze(text).snapshot.processes

    stacks = {thread.name: [frame.function for frame in thread.frames] for thread in process.threads}
    assert stacks == {"MainThread": ["join", "test_feed"], "feeder": ["put", "feed"]}


def notebook(*outputs):
    cells = [
        {"cell_type": "code", "source": ["raise MemoryError"], "outputs": list(outputs)},
        {"cell_type": "markdown"},
    ]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


@pytest.mark.parametrize("saved_as", ["plain", "CRLF and UTF-16"])
def test_a_notebooks_error_counts_once(tmp_path, saved_as):
    message = "Unable to allocate 8.00 GiB for an array with shape (1073741824,) and data type float64"
    error = {"ename": "MemoryError", "evalue": message, "traceback": [f"\x1b[0;31mMemoryError\x1b[0m: {message}"]}
    (path := tmp_path / "a.ipynb").write_bytes(SAVED_AS[saved_as](notebook({"text": ["epoch 1\n"]}, error)))

    assert [event.requested_bytes for event in api.analyze(path).snapshot.oom] == [8 * GIB]


def test_a_notebook_that_is_cut_off_says_so(tmp_path):
    (path := tmp_path / "a.ipynb").write_text(notebook()[:-20])

    with pytest.raises(HangdocError, match="is a notebook that is damaged, cut off"):
        api.analyze(path)
