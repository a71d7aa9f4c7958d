import html
import re
import textwrap

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hangdoc.model.snapshot import Frame, Snapshot
from hangdoc.parse.stacks import assemble, gdb, read_stacks, threads
from hangdoc.parse.stacks import paste as paste_text
from tests.parse.pastes import NAMES, functions, only_process, outline, paste

PROSE = """It hangs, as in #12 and #13 (see below).
#1 is the one (I think) that matters
Thread 2 is idle. The file "a.py", line 3, is fine; look at main (train.py:3) instead.
2025-01-01 10:00:00.1: I tensorflow/core/platform/cpu.cc:182] Starting (attempt=2)
"""
PAGER = "--Type <RET> for more, q to quit, c to continue without paging--"
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def word_wrap(line):
    return "\n".join(textwrap.wrap(line, 72, break_long_words=False, break_on_hyphens=False))


DAMAGE = {
    "issue": lambda text: f"{PROSE}\n```\n{text}```\n{PROSE}",
    "quoted": each_line(lambda line: f"> > {line}"),
    "timestamps": each_line(lambda line: f"2025-01-01T10:00:00.123Z {line}"),
    "logger": each_line(lambda line: f"(Worker pid=7) ERROR 01-01 10:00:00 [core.py:9] {line}"),
    "colour": each_line(lambda line: f"\x1b[1m{line}\x1b[0m"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "unindented": each_line(str.strip),
    "html": html.escape,
    "bold": lambda text: text.replace("__init__", "**init**"),
    "escaped": lambda text: text.replace("_", "\\_"),
    "links": lambda text: re.sub(r"(?m)^#([1-9]\d*)", r"[#\1](https://github.com/a/b/issues/\1)", text),
    "references": lambda text: re.sub(r"(?m)^#([1-9]\d*)", r"a/b#\1", text),
    "pager": each_line(lambda line: f"{PAGER}c\n{line}"),
    "old pager": each_line(lambda line: f"---Type <return> to continue, or q <return> to quit---{line}"),
    "curly quotes": lambda text: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text),
}
WRAPS = {
    "terminal": each_line(lambda line: "\n".join(line[at : at + 60] for at in range(0, len(line), 60))),
    "words": each_line(word_wrap),
}
WRAPPABLE = [name for name in NAMES if name.startswith(("gdb", "lldb", "pystack", "faulthandler", "ctrl_c"))]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_changes_no_frame(damage):
    for name in NAMES:
        text = paste(name)
        assert [[t.frames for t in p.threads] for p in read_stacks(DAMAGE[damage](text)).processes] == [
            [t.frames for t in p.threads] for p in read_stacks(text).processes
        ], name


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("name", WRAPPABLE)
def test_wrapping_changes_no_name(name, wrap):
    assert outline(WRAPS[wrap](paste(name))) == outline(paste(name))


@pytest.mark.parametrize("name", ["gdb_all_threads.txt", "faulthandler.txt", "ctrl_c.txt"])
def test_lines_run_together(name):
    assert outline(" ".join(paste(name).split())) == outline(paste(name))


def test_rendered_markdown():
    text = """Traceback (most recent call last):
File "a.py", line 3, in
with lock:
File "/usr/lib/python3.8/multiprocessing/synchronize.py", line 95, in enter
return self._semlock.enter()
KeyboardInterrupt"""
    assert outline(text) == [[["__enter__", "<module>"]]]


def test_eaten_template_brackets_lose_no_frame():
    text = paste("gdb_all_threads.txt")
    eaten = only_process(re.sub(r"<[a-z][^<>\n]*>", "", text))
    assert [len(t.frames) for t in eaten.threads] == [len(t.frames) for t in only_process(text).threads]
    assert "store::Table::Move" in functions(eaten.threads[0])


@pytest.mark.parametrize("name", NAMES)
def test_no_value_or_address_is_kept(name):
    for change in (str, *WRAPS.values()):
        assert not re.search(r"hunter2|0x[0-9a-f]{8}", str(read_stacks(change(paste(name)))))


@pytest.mark.parametrize("text", ["", PROSE, "Thread 1 (LWP 5):\nTraceback (most recent call last):\n"])
def test_no_stacks(text):
    assert read_stacks(text) == Snapshot()


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("#0  0x00001234 in a ()\n#7  0x00001234 in b ()", "Frames are missing from a stack (line 2)."),
        (f"#0  0x00001234 in a ()\n{PAGER}q\nQuit", "pager was quit"),
        ("#0  0x00001234 in a ()\nBacktrace stopped: corrupt stack?", "did not reach the bottom"),
        ("Thread 2 (LWP 6):\n#0  0x00001234 in a ()\nThread 1 (LWP 5):", "its stack is missing (line 3)."),
    ],
)
def test_gaps(text, gap):
    (sentence,) = read_stacks(text).gaps
    assert gap in sentence


def test_a_deep_stack_keeps_both_ends():
    snapshot = read_stacks("".join(f"#{n}  0x00001234 in f{n} ()\n" for n in range(3000)))
    names = functions(snapshot.processes[0].threads[0])
    assert (len(names), names[0], names[-1]) == (threads.MAX_FRAMES, "f0", "f2999")
    assert "middle" in snapshot.gaps[0]


def test_too_many_threads(monkeypatch):
    monkeypatch.setattr(assemble, "MAX_THREADS", 3)
    snapshot = read_stacks(paste("eu_stack_modules.txt"))
    assert (len(snapshot.processes[0].threads), snapshot.gaps) == (3, ("Only the first 3 of 4 stacks were read.",))


def test_a_shared_stack_is_not_copied_without_end(monkeypatch):
    monkeypatch.setattr(gdb, "MAX_COPIED_FRAMES", 4)
    snapshot = read_stacks("Thread 1 (LWP 1):\n#0  0x00001234 in a ()\nSame stack in LWP 2, 3, 4, 5")
    assert [thread.tid for thread in snapshot.processes[0].threads] == [1, 2, 3]
    assert "share a stack" in snapshot.gaps[0]


def test_a_wrapped_eu_stack_frame():
    text = "#0  0x00007f00000000aa\nPool<int,\nlong>::Wait(int) -\n/lib/a.so\nThat is all."
    assert only_process(text).threads[0].frames == (Frame("native", "Pool<int, long>::Wait", "/lib/a.so"),)


@pytest.mark.parametrize(("limit", "size", "gap"), [("MAX_TEXT", 4000, "too long"), ("MAX_LINES", 400, "many lines")])
def test_a_long_log_is_searched_at_both_ends(monkeypatch, limit, size, gap):
    monkeypatch.setattr(paste_text, limit, size)
    dump, log = paste("ctrl_c.txt"), "step\n" * 1000
    snapshot = read_stacks(dump + log + dump + log + dump)
    assert len(snapshot.processes) == 2
    assert gap in snapshot.gaps[0]


def check(snapshot):
    tids = [thread.tid for process in snapshot.processes for thread in process.threads]
    assert len(set(tids)) == len(tids)
    assert len({process.pid for process in snapshot.processes}) == len(snapshot.processes)
    for process in snapshot.processes:
        assert any(thread.frames for thread in process.threads)
        assert process.pid not in [thread.tid for thread in process.threads[1:]]
        assert all(frame.function for thread in process.threads for frame in thread.frames)
    assert msgspec.json.decode(msgspec.json.encode(snapshot), type=Snapshot) == snapshot
    assert "\\x1b" not in repr(snapshot)


LINES = sorted({line for name in NAMES for line in paste(name).splitlines()})
PIECES = st.builds(
    lambda line, cut, junk: line[:cut] + junk, st.sampled_from(LINES), st.integers(0, 400), st.text(max_size=3)
)


@SEEDED
@given(st.lists(st.sampled_from(LINES) | PIECES, max_size=40), st.sampled_from(["\n", " ", ""]))
def test_any_mixture_gives_a_sound_snapshot(lines, separator):
    check(read_stacks(separator.join(lines)))


@SEEDED
@given(st.sampled_from(["gdb_all_threads.txt", "eu_stack_modules.txt", "lldb.txt", "pyspy.txt"]), st.floats(0, 1))
def test_cutting_a_dump_short_invents_no_frame(name, share):
    lines = paste(name).splitlines()
    whole = [functions(thread) for thread in only_process(paste(name)).threads]
    for process in outline("\n".join(lines[: int(share * len(lines))])):
        for names in process:
            assert any(full[: len(names)] == names for full in whole)
