"""Seeded property tests of the log reader."""

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hangdoc.diagnose.oom.causes import explain
from hangdoc.model.memory import OomEvent
from hangdoc.parse.oom.log import OomLog, merge
from hangdoc.parse.oom.patterns import patterns
from hangdoc.parse.text.line_order import newest_first
from hangdoc.parse.text.lines import MAX_LINE
from hangdoc.report.memory import details, headline
from tests.parse.logs import FRAGMENTED, SESSION_REPORT, pytorch_error, read, tensorflow_error

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

known_lines = st.one_of(
    st.sampled_from([report.example for report in patterns().reports]),
    st.sampled_from([line for line in (FRAGMENTED + SESSION_REPORT).splitlines() if "Bin (" not in line]),
    st.sampled_from([FRAGMENTED, pytorch_error(), tensorflow_error(), "." * MAX_LINE, "step\n" * 59]),
)
damage = st.text(max_size=5) | st.sampled_from(["9" * 25, "9" * 5000, ",", "0", "e+99", "\x1b[", "\r", "\n"])


@st.composite
def lines(draw):
    line = draw(st.sampled_from(["", "0: ", "1: ", "> ", '{"log":'])) + draw(known_lines)
    if draw(st.booleans()):
        start = draw(st.integers(0, len(line)))
        line = line[:start] + draw(damage) + line[start + draw(st.integers(0, 20)) :]
    return line + draw(st.sampled_from(["\n", "\r\n", "\r", ""]))


@st.composite
def logs(draw):
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]))
    return "".join(draw(st.lists(lines(), max_size=12))).encode(encoding) + draw(st.binary(max_size=8))


@seeded
@given(logs() | st.binary())
def test_any_input_gives_events_that_can_be_explained_and_saved(data):
    events = read(data)
    assert newest_first(data) in (True, False)
    assert msgspec.json.decode(msgspec.json.encode(events), type=list[OomEvent]) == events
    assert bool(explain(events)) == any(event.severity != "warning" for event in events)
    assert all(headline(event) and "\n" not in "".join([headline(event), *details(event)]) for event in events)
    assert len(merge([events, events])) == len(events)


@seeded
@given(logs(), st.data())
def test_chunking_and_looking_change_nothing(data, choices):
    whole = OomLog()
    whole.feed(data)
    cuts = sorted(choices.draw(st.lists(st.integers(0, len(data)), max_size=20)))
    pieces = OomLog()
    counts = []
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        pieces.feed(data[start:end])
        pieces.events()
        counts.append(pieces.failures)
    assert (pieces.events(), pieces.failures, pieces.tail()) == (whole.events(), whole.failures, whole.tail())
    assert counts == sorted(counts)


def test_one_byte_at_a_time():
    log = OomLog()
    for byte in FRAGMENTED.replace("\n", "\r\n").encode("utf-16"):
        log.feed(bytes([byte]))
    assert log.events() == read(FRAGMENTED)
