import pytest
from msgspec.structs import replace

from hangdoc.diagnose.oom.causes import ended_for_memory, explain
from hangdoc.diagnose.oom.shortage import growth, join
from hangdoc.model.memory import Holding, Listing
from hangdoc.model.snapshot import Frame, Kill, Process, Sample, Snapshot
from hangdoc.report.memory import sections
from tests.parse.logs import FRAGMENTED, GIB, large_request, pytorch_error, read


def curve(seconds, size):
    return tuple(Sample(seconds - second, 1.0, int(size(second) * GIB)) for second in range(seconds + 1))


LEAK = curve(100, lambda second: 1 + second / 15)
KILL = Kill(
    7, "yes", "python", 0.0, ("it died of SIGKILL",), 8 * GIB, "/job", LEAK, (Frame("python", "f", "a.py", 3),), 1
)


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (LEAK, "leak"),
        (curve(200, lambda second: min(second, 50) + second / 20), "leak"),
        (curve(200, lambda second: 1 + second // 20), "leak"),
        (curve(200, lambda second: 2 if second < 200 else 8), "spike"),
        (curve(200, lambda second: 2 + max(0, second - 170)), "spike"),
        (curve(200, lambda second: min(second + 1, 20)), "steady"),
        (curve(0, lambda second: 1), None),
    ],
    ids=["straight", "after start-up", "each epoch", "last sample", "slow to fill", "level", "one sample"],
)
def test_growth(samples, expected):
    assert growth(samples) == expected


def test_witnessed_kill_takes_the_place_of_the_shells_word():
    (event,) = join([read(large_request(GIB) + "Killed\n")], [], [], [KILL])
    assert (event.presumed, event.requested_bytes, event.growth) == (False, GIB, "leak")
    (finding,) = explain([event])
    assert (finding.id, finding.culprits[0].line) == ("oom-kill", 3)
    assert "kept from every step" in finding.remedy


@pytest.mark.parametrize(("for_memory", "events"), [("no", 0), ("unknown", 1)])
def test_shells_word_stands_only_where_the_counts_are_silent(for_memory, events):
    assert len(join([read("Killed\n")], [], [], [Kill(7, for_memory)])) == events


def test_plain_kill_soon_after_a_handled_failure_is_not_for_memory():
    snapshot = Snapshot((Process(7),), (replace(read("MemoryError\n")[0], age=5.0),), status=-9)
    assert ended_for_memory(snapshot)
    assert not ended_for_memory(replace(snapshot, kills=(Kill(7, "no"),)))


@pytest.mark.parametrize("log", [FRAGMENTED, pytorch_error()], ids=["smaller pool", "gpu"])
def test_limit_of_the_process_does_not_explain_another_pool(log):
    listing = Listing(7, data_bytes=GIB, limit_bytes=2 * GIB)
    (event,) = join([read(log)], [], [(listing, 0.0)], [])
    assert event == replace(read(log)[0], listing=listing)


def test_listing_without_a_failure_is_dropped():
    assert join([[]], [], [(Listing(7, at_exit=True), 0.0)], []) == ()


@pytest.mark.parametrize("for_memory", ["yes", "probably", "no", "unknown"])
def test_words_read_as_no_new_failure(for_memory):
    rows = (Holding("others", "CPU:0", 1, GIB, "oom_batch", "float32", (1 << 28,)),)
    kills = (replace(KILL, for_memory=for_memory),)
    events = join([read(FRAGMENTED)], [], [(Listing(7, rows, rows), 0.0)], kills)
    lines = [line for title, details in sections(Snapshot(oom=events, kills=kills)) for line in (title, *details)]
    lines += [text for finding in explain(events) for text in (finding.summary, finding.remedy)]
    assert any("oom_batch" in line for line in lines)
    assert any("SIGKILL" in line for line in lines)
    assert read("\n".join([*lines, ""])) == []
