"""Logs as people have them give the clean log's result, or say what is missing."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import re
import sys
import textwrap
import tracemalloc

import pytest
from msgspec.structs import replace

from hangdoc.model.errors import HangdocError
from hangdoc.modes import analyze
from tests.parse.logs import FRAGMENTED, GIB, KERAS_ON_2_1, MIB, large_request, pytorch_error, read

CLEAN = FRAGMENTED + "Traceback (most recent call last):\nMemoryError\nKilled\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


def prefixed(prefix):
    return each_line(lambda line: prefix + line)


FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "invalid bytes": lambda text: b"\xff\x80\n" + text.encode().replace(b"\n", b"\xe9\n"),
    "no last newline": lambda text: text.rstrip().encode(),
    "colour": each_line(lambda line: "\x1b[0;31m" + line.replace(":", "\x1b[0m:")),
    "progress bars": prefixed(" 40%|████      | 4/10\r"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "telephone links": lambda text: re.sub(r"of size (\d{8})\b", r"of size [\1](tel:(123)%20456-78)", text).encode(),
    "Markdown quote": prefixed("> > "),
    "Markdown code": each_line(lambda line: f"`{line}`"),
    "docker logs -t": prefixed("2026-03-01T10:00:00.123456789Z "),
    "Docker's JSON": each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "Docker Compose": prefixed("train-1  | "),
    "docker build": prefixed("#9 12.34 "),
    "Kubernetes": prefixed("2026-03-01T10:00:00.123456789Z stderr F "),
    "kubectl --prefix": prefixed("[pod/train-0/main] "),
    "journald": prefixed("Mar  1 10:00:00 node python[41]: "),
    "Slurm": prefixed(" 3: "),
    "Open MPI": prefixed("[1,3]<stderr>:"),
    "MPICH": prefixed("[3] "),
    "torchrun": prefixed("[default3]:[rank3]: "),
    "Ray": prefixed("\x1b[36m(Worker pid=41)\x1b[0m "),
    "newest first": lambda text: "\n".join(reversed(text.splitlines())).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


def read_log(path):
    """Return the snapshot as the reader of logs made it, without the lines that its tracebacks add."""
    snapshot = analyze.read([str(path)])[0]
    return replace(snapshot, oom=tuple(replace(event, asked_at=None) for event in snapshot.oom))


@pytest.fixture
def saved(tmp_path):
    def save_and_read(data):
        (tmp_path / "train.log").write_bytes(data)
        return read_log(tmp_path / "train.log")

    return save_and_read


def facts(events):
    return [replace(event, rank=None, source=None, message="") for event in events]


@pytest.mark.parametrize("form", FORMS)
def test_form_changes_nothing(form, saved):
    expected = facts(read(CLEAN))
    assert [event.library for event in expected] == ["tensorflow", "python", "shell"]
    assert facts(saved(FORMS[form](CLEAN)).oom) == expected


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert list(read_log("-").oom) == read(CLEAN)


def test_notebook_log_newest_first(saved):
    messages = [large_request(2 * GIB), "KernelRestarter: restarting kernel (1/5)\n"]
    messages += [large_request(GIB), "KernelRestarter: restarting kernel (1/5)\n"]
    clocks = ["11:59:58 AM", "12:00:01 PM", "12:59:59 PM", "1:00:02 PM"]
    lines = [f"Mar 1, 2026, {clock}\tWARNING\t{message}" for clock, message in zip(clocks, messages, strict=True)]
    events = saved("".join(reversed(lines)).encode()).oom
    assert [(event.severity, event.requested_bytes) for event in events] == [("kill", 2 * GIB), ("kill", GIB)]


def test_long_log_newest_first(saved):
    steps = [f"2026-03-01 10:00:00.{step:06} step {step}" for step in range(50_000)]
    lines = [*FRAGMENTED.splitlines(), *steps]
    log = saved("\n".join(reversed(lines)).encode())
    assert (log.oom, log.log_tail) == (tuple(read(FRAGMENTED)), tuple(steps[-40:]))


def interleave(*logs):
    return "".join(itertools.chain.from_iterable(itertools.zip_longest(*logs, fillvalue="")))


def test_interleaved_ranks():
    logs = [FRAGMENTED, KERAS_ON_2_1]
    events = read(interleave(*([f"{rank}: {line}\n" for line in log.splitlines()] for rank, log in enumerate(logs))))
    events.sort(key=lambda event: event.rank)
    assert [event.rank for event in events] == [0, 1]
    assert facts(events) == facts(read(FRAGMENTED) + read(KERAS_ON_2_1))


def test_interleaved_dumps_without_labels_give_no_figures():
    lines = FRAGMENTED.splitlines(keepends=True)
    events = read(interleave(lines, lines))
    assert [(event.cause, event.requested_bytes, event.in_use_bytes) for event in events] == [
        ("unknown", 50 * MIB, None)
    ] * 2
    assert all("line labels" in event.missing[0] for event in events)


def test_log_cut_off_anywhere_in_the_dump_is_never_misread():
    start, end = FRAGMENTED.index("trying to allocate"), FRAGMENTED.index("MaxInUse")
    for cut in [*range(start, end - 900, 97), *range(end - 900, end)]:
        (event,) = read(FRAGMENTED[:cut])
        assert event.cause == "fragmented" or (event.cause == "unknown" and event.missing), cut
        assert event.limit_bytes in (None, 200 * MIB)


def test_dump_without_its_start():
    (event,) = read(FRAGMENTED[FRAGMENTED.index("Summary of in-use") :])
    assert (event.cause, event.requested_bytes) == ("fragmented", 50 * MIB)


def test_list_of_chunks_with_its_middle_cut_out_is_not_trusted():
    lines = KERAS_ON_2_1.splitlines(keepends=True)
    (event,) = read("".join(line for line in lines if "InUse at" not in line))
    assert (event.cause, event.largest_free_bytes, event.missing) == (
        "too-large",
        None,
        ("the dump's full list of chunks",),
    )


@pytest.mark.parametrize("width", [80, 120])
def test_message_wrapped_by_a_terminal(width):
    message = pytorch_error(used="10.00 GiB", idle="4.00 GiB")
    at_the_edge = "\n".join(message[start : start + width] for start in range(0, len(message), width))
    assert facts(read(at_the_edge)) == facts(read(textwrap.fill(message, width))) == facts(read(message))


def test_failure_at_the_end_of_an_endless_line():
    assert facts(read("." * 1_000_000 + pytorch_error())) == facts(read(pytorch_error()))


@pytest.mark.parametrize("data", [b"", b"\n", b"all is well\n", bytes(range(256)) * 100, gzip.compress(b"")], ids=len)
def test_nothing_to_find(data, saved):
    assert saved(data).oom == ()


def test_cut_off_gzip_gives_what_it_has(saved):
    packed = gzip.compress((FRAGMENTED + "".join(f"step {step}\n" for step in range(20_000))).encode())
    log = saved(packed[:-1000])
    assert list(log.oom) == read(FRAGMENTED)
    assert "cut off" in log.gaps[0]


def test_events_left_out_are_counted(saved):
    assert "50 more memory events" in saved(b"MemoryError\n" * 150).gaps[0]


@pytest.mark.parametrize(("data", "message"), [(b"\x1f\x8bnot gzip", "Cannot unpack"), (b"PK\x03\x04", "zip archive")])
def test_unreadable_contents(data, message, saved):
    with pytest.raises(HangdocError, match=message):
        saved(data)


@pytest.mark.parametrize(("name", "message"), [("absent.log", "absent.log: No such file"), (".", "is a folder")])
def test_unreadable_path(name, message, tmp_path):
    with pytest.raises(HangdocError, match=message):
        read_log(tmp_path / name)


@pytest.mark.parametrize("filler", [b"step 1 loss 0.5" * 8 + b"\n", b"."], ids=["lines", "one line"])
def test_memory_stays_flat(filler, tmp_path):
    def peak(size):
        path = tmp_path / "train.log.gz"
        path.write_bytes(gzip.compress(filler * (size // len(filler)) + b"\nMemoryError\n", compresslevel=1))
        tracemalloc.start()
        try:
            assert len(read_log(path).oom) == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2 * MIB) + MIB > peak(30 * MIB)
