"""What looks random is hidden whatever stands beside it, and what a report is read for is not."""

import gzip
import json
import random
import string
import textwrap
import uuid
from urllib.parse import quote

import msgspec
import pytest
from msgspec.structs import replace

from hangdoc import api
from hangdoc.model.look import Look
from hangdoc.model.snapshot import Process, Thread, Wait
from hangdoc.report.message import message
from hangdoc.report.secrets import MASK, RunningRedaction, Scrubber, redact
from tests.report import incidents
from tests.support.jobs import ROOT

FIXTURES = ROOT / "tests/fixtures"
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = [
    ALPHANUMERIC,
    ALPHANUMERIC + "+/",
    ALPHANUMERIC + "-_",
    ALPHANUMERIC + "!#$%^&*",
    string.ascii_letters,
    string.ascii_lowercase + string.digits,
    string.ascii_uppercase + "234567",
    "0123456789abcdef",
]
WORDS = ["using", "run", "Epoch", "id", "x", "INFO", "value", "https://x.example", "7", "größe", "Loader", ""]
SIGNS = [*" =:,;'\"/\\|([{<>}])_-.@#?&\t", ": ", " = ", "\\n", "%3D", "\x1b[32m", ""]
QUOTINGS = [str, str, repr, json.dumps, quote, lambda text: json.dumps([json.dumps({"a": text})])]
LONGEST_REMNANT = 9


def made_up(chance):
    if chance.random() < 0.1:
        return str(uuid.UUID(int=chance.getrandbits(128), version=4))
    return "".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(20, 64)))


def surrounded(chance, token):
    before, after = ([chance.choice(WORDS) + chance.choice(SIGNS) for _ in range(chance.randint(0, 3))] for _ in "ab")
    return chance.choice(QUOTINGS)("".join([*before, token, chance.choice(SIGNS), *after]))


def remnants(token, text):
    pieces = (token[start : start + LONGEST_REMNANT + 1] for start in range(len(token) - LONGEST_REMNANT))
    return [piece for piece in pieces if piece in text]


@pytest.mark.parametrize("seed", range(3))
def test_no_random_token_reaches_a_report_or_a_message(seed):
    chance = random.Random(seed)
    for _ in range(10):
        tokens = [made_up(chance) for _ in range(20)]
        argument, name, *lines = (surrounded(chance, token) for token in tokens)
        ring = incidents.ring(command=("train", argument)).snapshot.processes[0]
        ring = replace(ring, threads=(ring.threads[0], replace(ring.threads[1], name=name)))
        incident = incidents.diagnosed(ring, log_tail=tuple(lines))

        texts = [api.render(incident, each) for each in ("text", "json", "markdown", "html")]
        shared = "\n".join([*texts, *message(redact(incident), None, "")])
        assert MASK in shared
        assert [token for token in tokens if remnants(token, shared)] == []


def test_a_key_that_is_wrapped_over_lines_goes():
    body = "".join(random.Random(0).choices(ALPHANUMERIC + "+/", k=640))

    assert remnants(body, "".join(map(Scrubber(), textwrap.wrap(body, 64)))) == []


def test_a_frame_that_looks_random_stays_wherever_it_is_named():
    function = "triton_poi_fused_x7kq2zv9wj4hb8"
    process = Process(
        10, (Thread(10, incidents.frames(f"cache/c5zq8xk2vw7j/k.cubin:3:{function}"), wait=Wait("lock")),)
    )
    snapshot = redact(incidents.diagnosed(process, log_tail=(f"in {function}", "in b8hj4wv9zq2kx7"))).snapshot

    assert (snapshot.processes, snapshot.log_tail) == ((process,), (f"in {function}", f"in {MASK}"))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("logs/*")), ids=lambda path: path.name)
def test_no_line_of_a_real_log_is_touched(path):
    lines = path.read_text().splitlines()

    assert lines
    assert [line for line in lines if Scrubber()(line) != line] == []


@pytest.mark.parametrize(
    "path", sorted([*FIXTURES.glob("logs/*"), *FIXTURES.glob("pastes/*.txt")]), ids=lambda path: path.name
)
def test_no_op_shape_or_frame_of_a_log_or_a_paste_is_lost(path):
    whole = api.analyze(path, redact=False)

    assert whole.snapshot.oom or whole.snapshot.processes
    assert redact(whole) == replace(whole, redacted=True)


def threads_of(look):
    return [(thread.frames, thread.wait) for each in look.processes for thread in each.process.threads]


def test_no_frame_or_wait_in_a_look_at_a_real_job_is_lost():
    looks = []
    for path in sorted(FIXTURES.glob("recordings/hang_in_*.gz")):
        lines = gzip.decompress(path.read_bytes()).splitlines()
        looks.append(
            msgspec.json.decode([line for line in lines if b'"seconds":' in line and b'"taken"' in line][-1], type=Look)
        )

    assert looks
    for look in looks:
        assert threads_of(RunningRedaction().apply(look, ())) == threads_of(look) != []


def test_hangdocs_own_advice_is_not_taken_for_a_secret():
    lines = {line for path in (ROOT / "hangdoc/signatures").rglob("*.yaml") for line in path.read_text().splitlines()}

    assert lines
    assert [line for line in lines if Scrubber()(line) != line] == []
