"""Logs of programs whose messages hangdoc does not know. All names and numbers are invented."""

import pytest

from hangdoc.parse.guess import wording
from hangdoc.parse.hangs.log import HangLog
from hangdoc.parse.oom.log import OomLog
from hangdoc.report import summary
from tests.parse.test_look_alikes import MEMORY, PASTES

SHORTAGES = [(kind.severity, example) for kind in wording().memory for example in kind.examples]
HANGS = [(kind.finding, example) for kind in wording().hangs for example in kind.examples]
REFUSED = "failed to create a stream: CUDA_ERROR_OUT_OF_MEMORY: out of memory"
HARMLESS = [
    "Keeping a reserve to avoid running out of memory.",
    "If you run out of memory, lower the batch size.",
    "This setting may leave not enough memory for the cache.",
    '    raise StoreError("could not allocate a page")',
    '    log.warning("out of memory, skipping the batch")',
    '  File "/opt/lab/store.py", line 4, in on_out_of_memory',
    "ImportError: libx.so: cannot allocate memory in static TLS block",
    "launcher: could not allocate a port for the board",
    '    "OOMKilled": false,',
    "oom_kill 0",
    "salloc: error: the submission failed",
    "    dist.barrier(timeout=60)",
    "settings: {'rank': 0, 'timeout': 900}",
    "worker 2: HTTPSConnectionPool(host='files.example', port=443): Read timed out.",
    "The barrier will be timed out after 600 s.",
    "waiting for 2 more ranks to join\nall ranks have joined\nstep 1\nstep 2",
    "upload failed: out of device memory\n" + "step\n" * 400,
    f"{REFUSED}\nstep 1",
    "failed to allocate 1.00G (1073741824 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
    "failed to alloc 1073741824 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
    "tuner.cc:4] Failed to allocate memory for the guard pages. This is harmless.",
    "cache.cc:9] could not allocate huge pages, falling back to small ones",
    "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.00GiB with freed_by_count=0.",
]


@pytest.mark.parametrize(("severity", "example"), SHORTAGES)
def test_everyday_words_for_a_shortage_are_quoted_as_a_suspicion(analyze, severity, example):
    incident = analyze(f"step 1\n{example}\nbye")

    [event], [found] = incident.snapshot.oom, incident.diagnosis.findings
    assert (event.severity, found.family, found.certainty) == (severity, "out-of-memory", "suspected")
    assert f"The log says: {example}" in summary.rows(incident)[0].lines


@pytest.mark.parametrize(("finding", "example"), HANGS)
def test_everyday_words_for_a_hang_are_a_suspicion(analyze, finding, example):
    [found] = analyze(f"step 1\n{example}").diagnosis.findings

    assert (found.id, found.certainty) == (finding, "suspected")


@pytest.mark.parametrize("text", HARMLESS, ids=lambda text: text[:40])
def test_advice_code_and_trouble_that_passed_give_no_finding(analyze, text):
    assert analyze(text).diagnosis.findings == ()


def test_a_watched_jobs_output_is_never_guessed_at():
    text = "".join(f"{example}\n" for _, example in SHORTAGES + HANGS) + f"{REFUSED}\n"
    memory, hangs = OomLog(), HangLog()
    memory.feed(text.encode())
    hangs.feed(text.encode())

    assert (memory.failures, [event.severity for event in memory.events()], hangs.lines()) == (0, ["warning"], [])


@pytest.mark.parametrize(
    ("text", "device", "requested"),
    [
        ("pool.cc:3] out of memory\npool.cc:9] cudaMalloc failed for a request of 2.00 MiB", "GPU", 2 << 20),
        ("pool.cc:3] cudaHostAlloc failed: out of memory", "CPU", None),
        ("pool.cc:3] allocation failed; free: 4096 bytes", None, None),
        (REFUSED, None, None),
    ],
)
def test_a_guess_takes_the_place_and_the_size_only_from_the_words(analyze, text, device, requested):
    [event] = analyze(text).snapshot.oom

    assert (event.severity, event.is_guess, event.device, event.requested_bytes) == ("error", True, device, requested)


def test_what_is_known_comes_before_a_guess(analyze):
    (failure, _), (stacks, (signature, _)) = MEMORY["CuPy"], PASTES["a silent socket"]
    timeout = "the call to worker 2 timed out"

    assert [each.id for each in analyze(f"{failure}\nout of memory\n{timeout}").diagnosis.findings] == ["oom-exhausted"]
    assert [each.id for each in analyze(f"{timeout}\n{stacks}").diagnosis.findings] == [signature, "worker-timed-out"]


def test_a_bare_kill_does_not_hide_the_timeout_before_it(analyze):
    incident = analyze("the call to worker 2 timed out\nKilled")

    assert [each.id for each in incident.diagnosis.findings] == ["worker-timed-out", "oom-probable-kill"]
