"""Logs, dumps and pastes of hangs between ranks. All names and numbers are invented."""

import json
import os
import pickle
import textwrap

import pytest

from hangdoc import api
from hangdoc.model.errors import HangdocError
from hangdoc.parse.hangs.log import HangLog, known

EXAMPLES = [(message, example) for message in known().messages for example in message.examples]
PREFIXES = [
    "",
    "12: ",
    "[default3]:",
    "[1,0]<stderr>:",
    "2026-03-01T10:00:00.123Z stderr F ",
    "\x1b[36m(Worker pid=7)\x1b[0m ",
]
STUCK = "This thread has been waiting for `acquire clique` for 10 seconds and may be stuck.\n"


def timeout(rank, number=40, operation="ALLREDUCE", size=1024):
    work = f"WorkNCCL(SeqNum={number}, OpType={operation}, NumelIn={size}, NumelOut={size}, Timeout(ms)=600000)"
    return f"[rank{rank}]:[E301 10:00:00.1] [Rank 0] Watchdog caught collective operation timeout: {work}\n"


def counts(rank, enqueued, completed, group=0):
    prefix = f"[rank{rank}]:[E301 10:00:00.2 ProcessGroupNCCL.cpp:2] [PG ID {group} PG GUID {group}(name) Rank 0]"
    return f"{prefix} Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}.\n"


@pytest.fixture
def analyze(tmp_path):
    def analyze(*contents):
        paths = [tmp_path / f"rank_{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return api.analyze(*paths).diagnosis.findings

    return analyze


def read(*chunks):
    log = HangLog()
    for chunk in chunks:
        log.feed(chunk)
    return [line for line, _ in log.lines()]


@pytest.mark.parametrize(("message", "example"), [each for each in EXAMPLES if not each[0].withdraws])
def test_each_spelling_is_read_under_any_prefix_encoding_and_cut(message, example):
    [plain] = read(example.encode())

    assert (plain.id, message.trigger in known().triggers) == (message.id, True)
    assert plain.named or not (message.then or "named" in message.match)
    for prefix in PREFIXES:
        text = "".join(f"{prefix}{line}\r\n" for line in example.splitlines())
        for data in (text.encode(), text.encode("utf-16")):
            [line] = read(*(data[at : at + 7] for at in range(0, len(data), 7)))
            assert (line.id, line.number, line.named) == (plain.id, plain.number, plain.named), prefix


@pytest.mark.parametrize(
    ("logs", "expected", "words"),
    [
        (
            [timeout(0), timeout(1, operation="BROADCAST"), timeout(2)],
            "collective-mismatch",
            "rank 1 called broadcast 40",
        ),
        (
            [timeout(0) + timeout(1) + timeout(2, size=7)],
            "collective-mismatch",
            "rank 2 called all_reduce 40 on 7 elem",
        ),
        ([timeout(1) + counts(1, 42, 39), counts(0, 39, 39)], "rank-never-called", "Rank 0 never called"),
        ([timeout(0), timeout(1), timeout(3)], "rank-silent", "Rank 2 said nothing"),
        ([timeout(0), timeout(1)], "collective-timed-out", "does not show which rank"),
        ([timeout(0) + counts(0, 40, 39, 1), counts(5, 9, 9, 2)], "collective-timed-out", "40 of group 1"),
        ([timeout(0), timeout(1) + counts(1, 40, 39, 3)], "collective-timed-out", "1 wait in all_reduce 40"),
        (["NVRM: Xid (PCI:0000:3b:00): 119, Timeout waiting for RPC\n", timeout(0)], "xid", "Xid 119 on 0000:3b:00"),
        ([STUCK], "threads-never-met", "XLA"),
        (["RuntimeError: Wait timeout\n"], "store-timed-out", "a peer never came"),
        ([timeout(0), "RuntimeError: Socket Timeout\n"], "collective-timed-out", "does not show which rank"),
    ],
)
def test_lines_are_joined_across_ranks_and_files(analyze, logs, expected, words):
    first = analyze(*logs)[0]

    assert (first.id, words in first.summary) == (expected, True), first.summary


@pytest.mark.parametrize(
    "log",
    [
        STUCK + "Thread is unstuck! Warning above was a false-positive.\n",
        "[PG ID 0 PG GUID 0 Rank 0] ProcessGroupNCCL initialization options: TIMEOUT(ms): 600000, heartbeat: 480\n",
        counts(0, 40, 40) + counts(1, 40, 40),
        "NVRM: Xid (PCI:0000:3b:00): 45, Ch 00000010\n",
        "RuntimeError: Wait timeout must be positive\n    except RendezvousTimeoutError:\nSocket Timeout\n",
    ],
)
def test_healthy_logs_and_withdrawn_warnings_get_no_finding(analyze, log):
    assert analyze(log) == ()


def dump(*states):
    entries = [
        {"record_id": n, "process_group": ("0", "default_pg"), "collective_seq_id": n + 1, "retired": True}
        | {"profiling_name": "nccl:all_reduce", "input_sizes": [[2, 3]], "state": state}
        for n, state in enumerate(states)
    ]
    return {"entries": entries, "pg_config": {"0": {"ranks": "[0, 1]"}}, "version": "2.9"}


@pytest.mark.parametrize("write", [pickle.dumps, json.dumps])
def test_dumps_are_joined_by_the_ranks_in_their_names(analyze, write):
    [found] = analyze(write(dump("completed")), write(dump("completed", "started")))

    assert "rank 1 waits in all_reduce 2; rank 0 finished 1" in found.summary


def test_no_code_in_a_pickle_is_run(analyze, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(HangdocError, match=r"it would run posix\.mkdir"):
        analyze(pickle.dumps({"version": MakesAFolder()}))
    assert not (tmp_path / "made").exists()


def test_a_dump_that_is_cut_off_says_so(analyze):
    with pytest.raises(HangdocError, match="no whole dump"):
        analyze(pickle.dumps(dump("completed"))[:-9])


def spy(pid, *frames):
    return f'Process {pid}: python job.py\n\nThread {pid} (idle): "MainThread"\n' + "".join(
        f"    {f}\n" for f in frames
    )


def test_in_a_paste_the_process_outside_the_collective_is_the_cause(analyze):
    waiting = "".join(
        spy(pid, "barrier (torch/distributed/distributed_c10d.py:1)", "main (job.py:9)") for pid in (1, 2)
    )
    first = analyze(waiting + spy(3, "save (job.py:4)", "main (job.py:8)"))[0]

    assert (first.summary.startswith("Process 3 is at save"), first.culprits[0].line) == (True, 4)


def test_the_watchdog_that_made_a_dump_is_not_its_cause(analyze):
    main = spy(1, "c10d::ProcessGroupGloo::RecvWork::wait (libtorch_cpu.so)")
    frames = ("communicate (subprocess.py:1)", "run (subprocess.py:2)", "dump_stacks (job.py:3)")
    findings = analyze(main + 'Thread 2 (idle): "watchdog"\n' + "".join(f"    {frame}\n" for frame in frames))

    assert [(each.family, each.culprits) for each in findings] == [("collective-stall", ())]


@pytest.mark.parametrize("width", range(80, 150, 7))
@pytest.mark.parametrize("inside_words", [False, True])
def test_a_message_that_a_terminal_has_wrapped_reads_as_the_whole_one(width, inside_words):
    whole = timeout(2, operation="BROADCAST").strip()
    pieces = [whole[at : at + width] for at in range(0, len(whole), width)]
    wrapped = "\n".join(pieces if inside_words else textwrap.wrap(whole, width))

    assert read(f"step 1\n{wrapped}\n{timeout(3)}".encode()) == read(f"{whole}\n{timeout(3)}".encode())


@pytest.mark.parametrize(
    ("size", "expected"), [(96, "collective-mismatch"), (64, "collective-timed-out"), (0, "collective-timed-out")]
)
def test_a_batch_of_collectives_is_compared_by_its_size(analyze, size, expected):
    [found] = analyze(timeout(2, 5, "COALESCED", 64) + timeout(6, 5, "COALESCED", size))

    assert found.id == expected
    assert size != 96 or "rank 6 called coalesced 5 on 96 elements" in found.summary
