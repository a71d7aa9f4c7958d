import pytest
from msgspec.structs import replace

from hangdoc.model.memory import Chunks, OomEvent
from hangdoc.parse.oom.ledger import MAX_EVENTS
from hangdoc.parse.oom.log import TAIL_WIDTH, OomLog, merge, read_failure
from hangdoc.parse.oom.patterns import patterns
from tests.parse.logs import (
    FRAGMENTED,
    GIB,
    KERAS_ON_2_1,
    MIB,
    SESSION_REPORT,
    kernel_kill,
    large_request,
    pytorch_error,
    read,
    tensorflow_error,
)

CHAIN = "\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize("report", patterns().reports, ids=lambda report: report.example[:50])
def test_each_pattern_reads_its_example(report):
    (event,) = read(report.example + "\n")
    assert report.pattern.search(report.example)
    assert event.severity == (report.stage if report.stage in ("warning", "kill") else "error")
    assert (event.library, event.presumed) == (report.library, report.presumed)


def test_dump_kernel_line_and_traceback_are_one_event():
    (event,) = read(FRAGMENTED)
    assert (event.cause, event.op, event.device) == ("fragmented", "Fill", "CPU:0")
    assert (event.requested_bytes, event.shape, event.dtype) == (50 * MIB, (50, 512, 512), "float32")
    assert (event.limit_bytes, event.in_use_bytes // MIB, event.largest_free_bytes) == (200 * MIB, 80, 38 * MIB)
    assert event.largest_chunks[0] == Chunks(20 * MIB, 4)
    assert event.missing == ()


def test_old_dump_takes_its_op_from_the_exception():
    (event,) = read(KERAS_ON_2_1)
    assert (event.cause, event.op, event.requested_bytes) == ("too-large", "sequential/dense/Relu", 4096 * 20000 * 4)


def test_allocation_report_names_the_holders():
    (event,) = read(SESSION_REPORT)
    assert event.largest_chunks == (Chunks(32 * MIB, op="small/RandomUniform"),)


@pytest.mark.parametrize("failure", [FRAGMENTED, SESSION_REPORT, pytorch_error(), "MemoryError\n", "Killed\n"], ids=len)
def test_a_failure_that_happens_again_is_another_event(failure):
    assert read(failure + "step 2\n" + failure) == read(failure) * 2


def test_chained_exceptions_are_one_event():
    assert len(read(pytorch_error() + CHAIN + pytorch_error())) == 1


def test_unnamed_op_does_not_take_the_next_line():
    (event,) = read(
        "Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00GiB (rounded to 1073741824)requested by op \n"
        "If the cause is memory fragmentation\n"
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1073741824 bytes.\n"
    )
    assert (event.op, event.library, event.requested_bytes) == (None, "xla", GIB)


def test_zero_size():
    (event,) = read(
        "E bfc_allocator.cc:246] tried to allocate 0 bytes\n"
        "ResourceExhaustedError: Out of memory while trying to allocate 0 bytes.\n"
        "\t [[Node: cluster_0 = _XlaLaunch[Nresources=0]()]]\n"
    )
    assert (event.severity, event.cause, event.op) == ("error", "zero-size", "_XlaLaunch")


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (pytorch_error(asked="17.00 GiB"), "too-large"),
        (pytorch_error(), "exhausted"),
        (pytorch_error(used="2.00 GiB"), "exhausted"),
        (pytorch_error(used="10.00 GiB", idle="4.00 GiB"), "fragmented"),
        (pytorch_error(used="2.00 GiB", free="13.00 GiB"), "unknown"),
        (tensorflow_error(), "unknown"),
        (tensorflow_error("16777216,16777216"), "too-large"),
        ("Created device /device:GPU:0 with 3 MB memory: -> device: 0\n" + tensorflow_error(), "too-large"),
    ],
)
def test_cause(message, cause):
    assert [event.cause for event in read(message)] == [cause]


@pytest.mark.parametrize(
    "line",
    [
        "    except tf.errors.ResourceExhaustedError:",
        "---> 12 except (OSError, MemoryError):",
        "    raise MemoryError",
        '    if "CUDA out of memory. Tried to allocate" in str(error):',
        '    print("OOM when allocating tensor with shape")',
        "    with pytest.raises(tf.errors.ResourceExhaustedError):",
        "    # ResourceExhaustedError: seen on small cards",
        "ResourceExhaustedError: ckpt/part-0; No space left on device",
        "Hint: If you want to see a list of allocated tensors when OOM happens, add report_tensor_allocations_upon_oom",
        '"OOMKilled": false,',
        "Episode 4: Enemies Killed",
        "step 137 memory: 10843 allocated: 9 GB, exit code 0",
        "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***\nsrun: error: n1: task 0: Killed",
    ],
)
def test_not_a_failure(line):
    assert read(line + "\n") == []


def test_run_of_warnings_is_one_event_and_no_failure():
    log = OomLog()
    log.feed("".join(map(large_request, (GIB, 3 * GIB, 2 * GIB))).encode())
    (event,) = log.events()
    assert (event.severity, event.repeats, event.requested_bytes, log.failures) == ("warning", 3, 3 * GIB, 0)


def test_warning_joins_the_failure_that_it_announced():
    assert [event.severity for event in read(large_request(4 * MIB) + tensorflow_error())] == ["error"]
    assert [event.severity for event in read(large_request(5 * MIB) + tensorflow_error())] == ["warning", "error"]


def test_kill_takes_a_recent_warning_only():
    (kill,) = read(large_request(GIB) + "Killed\n")
    assert (kill.severity, kill.presumed, kill.requested_bytes) == ("kill", True, GIB)
    _, kill = read(large_request(GIB) + "step\n" * 500 + "Killed\n")
    assert kill.requested_bytes is None


def test_witnesses_of_one_kill_are_one_event():
    (kill,) = read(
        "job.sh: line 4: 41 Killed python train.py\n"
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.\n"
        "srun: error: n1: task 0: Out Of Memory\n"
    )
    assert (kill.library, kill.presumed, kill.victim) == ("slurm", False, "process 41")


def test_kernel_log():
    kills = read("Killed\n" + kernel_kill(41) + kernel_kill(42))
    assert [kill.victim for kill in kills] == ["process 41 (python)", "process 42 (python)"]
    assert {(kill.cause, kill.limit_bytes, kill.presumed) for kill in kills} == {("exhausted", 512 * MIB, False)}


def test_failures_count_complete_lines():
    log = OomLog()
    counts = []
    for line in FRAGMENTED.encode().splitlines():
        before = log.failures
        log.feed(line)
        assert log.failures == before
        log.feed(b"\n")
        if log.failures > before:
            counts.append(line)
    assert b"ran out of memory" in counts[0]
    assert b"ResourceExhaustedError" in counts[-1]


def test_events_include_an_unfinished_line():
    assert [event.severity for event in read("MemoryError")] == ["error"]


def test_events_are_bounded_and_keep_the_first_and_last():
    log = OomLog()
    log.feed("".join(tensorflow_error(str(size)) for size in range(1, 301)).encode())
    shapes = [event.shape for event in log.events()]
    assert (len(shapes), log.dropped, shapes[0], shapes[-1]) == (MAX_EVENTS, 300 - MAX_EVENTS, (1,), (300,))


def test_tail_is_what_a_terminal_would_show():
    log = OomLog()
    log.feed(b"old\n" * 100 + b"\x1b[1m1/3\r2/3\r3/3\x1b[0m\r\n\n" + b"x" * 100_000 + b"\nlast")
    assert len(log.tail()) == 40
    assert log.tail()[-4:] == ["old", "3/3", "x" * TAIL_WIDTH, "last"]


@pytest.mark.parametrize("text", ["MemoryError", "MemoryError: ", "ResourceExhaustedError", pytorch_error()])
def test_read_failure(text):
    assert read_failure(text).severity == "error"


@pytest.mark.parametrize("text", ["", "ValueError: memory must be positive", "Killed", "OSError: \udcff"])
def test_read_failure_of_other_exceptions(text):
    assert read_failure(text) is None


def test_merge_keeps_the_fuller_facts_and_the_age():
    (logged,) = read(FRAGMENTED)
    hooked = replace(read_failure(FRAGMENTED[FRAGMENTED.rindex("ResourceExhaustedError") :]), age=3.0)
    assert merge([[hooked], [logged]]) == merge([[logged], [], [hooked]]) == [replace(logged, age=3.0)]


def test_merge_gives_a_bare_exception_to_the_last_failure():
    first, last = read(FRAGMENTED * 2)
    hooked = replace(read_failure("ResourceExhaustedError"), age=1.0)
    assert [event.age for event in merge([[first, last], [hooked]])] == [None, 1.0]


def test_merge_keeps_different_failures_apart_oldest_first():
    newer, older = OomEvent("error", requested_bytes=MIB, age=1.0), OomEvent("error", requested_bytes=GIB, age=9.0)
    assert merge([[newer], [older]]) == [older, newer]
    assert len(merge([read(FRAGMENTED), read("MemoryError\n")])) == 2
