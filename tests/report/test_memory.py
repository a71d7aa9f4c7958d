import pytest

from hangdoc.diagnose.oom.causes import explain
from hangdoc.model.memory import OomEvent
from hangdoc.parse.oom.patterns import patterns
from hangdoc.report.memory import details, headline
from tests.parse.logs import (
    FRAGMENTED,
    GIB,
    KERAS_ON_2_1,
    SESSION_REPORT,
    kernel_kill,
    large_request,
    pytorch_error,
    read,
    tensorflow_error,
)


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (tensorflow_error("16777216,16777216"), "MatMul asked for 1.0 PiB (float32[16777216, 16777216]) on GPU:0"),
        ("[rank3]: " + pytorch_error(), "PyTorch asked for 2.0 GiB on GPU:1, in rank 3"),
        ("MemoryError\n", "Python could not get memory"),
        (large_request(GIB) * 2, "TensorFlow asked for 1.0 GiB (the largest of 2 warnings)"),
        (
            large_request(GIB) + "Killed\n",
            "A process was killed, probably for lack of memory, after a request for 1.0 GiB",
        ),
        (kernel_kill(41), "Process 41 (python) was killed for lack of memory"),
    ],
    ids=lambda value: value[:18],
)
def test_headline(log, expected):
    assert list(map(headline, read(log))) == [expected]


def test_event_with_no_facts():
    assert (headline(OomEvent("error")), details(OomEvent("error"))) == ("The job could not get memory", [])


def test_details():
    assert details(read(FRAGMENTED)[0]) == [
        "Request: 52,428,800 bytes from bfc_cpu_allocator_for_gpu; cause: fragmented",
        "Pool: 80.0 MiB in use, limit 200.0 MiB, largest free block 38.0 MiB",
        "Largest in use: 4 x 20.0 MiB, 1 x 256 B",
    ]


def test_details_say_what_is_missing():
    (event,) = read(FRAGMENTED[: FRAGMENTED.index("Summary of in-use")])
    assert "Not in the log: the end of the dump, with the pool's limit and use" in details(event)


@pytest.mark.parametrize(
    "log",
    [
        *(FRAGMENTED, KERAS_ON_2_1, SESSION_REPORT, FRAGMENTED[:3000], kernel_kill(41)),
        *(pytorch_error(), pytorch_error(used="2.00 GiB"), "Out of memory allocating 0 bytes."),
        *(report.example for report in patterns().reports),
    ],
    ids=len,
)
def test_report_in_the_same_log_changes_nothing(log):
    events = read(log + "\n")
    lines = [line for event in events for line in (headline(event), *details(event))]
    lines += [text for finding in explain(events) for text in (finding.summary, finding.remedy)]
    assert lines
    assert read("\n".join([log, *lines, ""])) == events
