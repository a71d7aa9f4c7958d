"""The allocation listing, from the job's failure to the report."""

import os
import sys
import textwrap

import pytest

from hangdoc.parse.oom.log import OomLog
from tests.hook.outcomes import unchanged
from tests.support.pythons import VERSIONS, python
from tests.support.watching import UNTIL_TOLD, environment_with, run_python, run_to_end, status

MIB = 1 << 20
SMALL_POOL = {"TF_CPU_ALLOCATOR_USE_BFC": "true", "TF_CPU_BFC_MEM_LIMIT_IN_MB": "200", "TF_ENABLE_ONEDNN_OPTS": "0"}


def rows(listing):
    """By name: the group, the device, how many, and their bytes. Of rows without a name, the largest."""
    found = {}
    for row in listing["largest"]:
        found.setdefault(row[4], tuple(row[:4]))
    return found


def the_listing(report):
    (listing,) = filter(None, (event["listing"] for event in report["oom"]))
    return listing


@pytest.mark.parametrize("version", VERSIONS)
def test_names_on_every_python(version, tmp_path):
    source = """
        class Cache:
            def __init__(self):
                self.parts = {"train": bytes(4 << 20)}
        def step(batch):
            bytearray(1 << 50)
        cache, history = Cache(), [bytes(1 << 20) + bytes([n]) for n in range(8)]
        step(bytearray(2 << 20))
    """
    (listing,) = unchanged(python(version), source, tmp_path).of("listing")
    assert {name: row[2:] for name, row in rows(listing).items()} == {
        "history[*]": (8, 8 * MIB + 8),
        "cache.parts['train']": (1, 4 * MIB),
        "batch": (1, 2 * MIB),
    }


def test_arrays_count_once_and_the_jobs_code_is_not_run(tmp_path):
    source = """
        import numpy as np
        class Trap:
            def __getattribute__(self, name):
                print("touched")
        class Unhashable(type):
            __hash__ = None
        trap, odd = Trap(), Unhashable("Odd", (), {})()
        images = np.full((1024, 1024), 31337.0, "float32")
        views = [images[:5], images.T]
        mapped = np.memmap("file", mode="w+", shape=1 << 24)
        hidden = (lambda held: lambda: held)({"deep": (np.ones(1 << 18),)})
        np.empty(1 << 50, "uint8")
    """
    outcome = unchanged(sys.executable, source, tmp_path)
    (listing,) = outcome.of("listing")
    large = {name: row[3] for name, row in rows(listing).items() if row[3] >= MIB}
    assert large == {"images": 4 * MIB, "": 2 * MIB}
    assert "31337" not in str(listing["largest"])


def test_other_errors_load_no_listing(tmp_path):
    assert not unchanged(sys.executable, "raise OSError('no shared memory segment')", tmp_path).of("listing")


WAYS = {
    "thread": "thread = threading.Thread(target=step); thread.start(); thread.join(); sys.exit(1)",
    "own excepthook": "sys.excepthook = lambda *_: None; step()",
    "exit": "try: step()\nexcept MemoryError: sys.exit(2)",
    "abrupt exit": "try: step()\nexcept MemoryError: os._exit(2)",
    "wrapped": "try: step()\nexcept MemoryError as error: raise RuntimeError('step failed') from error",
}


@pytest.mark.parametrize("way", WAYS)
def test_listing_is_printed_and_kept_however_the_job_fails(jobs, way):
    source = "import os, sys, threading\ndef step():\n  held = bytes(8 << 20)\n  bytearray(1 << 50)\n" + WAYS[way]
    job, (report,) = run_to_end(jobs, "--", sys.executable, jobs.script(source))
    assert rows(the_listing(report))["held"] == ("others", "host", 1, 8 * MIB)
    assert "bytes[8388608]" in job.output
    assert "Where   job.py:4 in step" in job.output


@pytest.mark.usefixtures("with_tensorflow")
def test_keras_job(jobs):
    source = """
        import keras, numpy as np, tensorflow as tf
        model = keras.Sequential([keras.Input((1000,)), keras.layers.Dense(2000, name="wide")], name="net")
        model.compile("adam", "mse")
        model.fit(np.zeros((8, 1000)), np.zeros((8, 2000)), verbose=0)
        predictions = []
        while True:
            predictions.append(tf.tile(model(np.zeros((8, 1000))), [128, 1]))
    """
    job, (report,) = run_to_end(jobs, "--", sys.executable, jobs.script(source), env=os.environ | SMALL_POOL)
    found = rows(the_listing(report))
    assert next(iter(found)) == "predictions[*]"
    assert found["net/wide/kernel"] == ("weights", "CPU:0", 1, 8_000_000)
    assert [row[3] for row in found.values() if row[0] == "optimiser"][:2] == [8_000_000] * 2
    assert report["findings"][0]["culprits"][0]["line"] == 8
    assert "predictions[*]" in job.output.partition("Alive ")[2].splitlines()[1]
    saved = next(jobs.folder.glob("*/*/report.md")).read_text()
    assert "that the allocator had in use on CPU:0" in saved
    assert "Unaccounted for: " in saved
    log = OomLog()
    log.feed(job.output[job.output.index("EXITED") :].encode())
    assert log.events() == []


@pytest.mark.usefixtures("with_tensorflow")
def test_exit_after_the_except_block(jobs):
    source = """
        import sys, traceback, tensorflow as tf
        table = tf.Variable(tf.ones([1024, 1024]))
        try:
            tf.ones([1 << 24, 1 << 24])
        except tf.errors.ResourceExhaustedError:
            traceback.print_exc()
        sys.exit(1)
    """
    _, (report,) = run_to_end(jobs, "--", sys.executable, jobs.script(source))
    assert the_listing(report)["at_exit"]
    assert rows(the_listing(report))["table"] == ("weights", "CPU:0", 1, 4 * MIB)


@pytest.mark.heavy
def test_pytorch(jobs):
    source = """
        import torch
        model = torch.nn.Sequential(torch.nn.Linear(1024, 1024, bias=False))
        optimiser = torch.optim.Adam(model.parameters())
        model(torch.ones(1, 1024)).sum().backward()
        optimiser.step()
        torch.ones(1 << 48)
    """
    interpreter = environment_with("torch")
    _, (report,) = run_to_end(jobs, "--", interpreter, jobs.script(source))
    assert {name: row[0] for name, row in rows(the_listing(report)).items() if row[3] == 4 * MIB} == {
        "model.0.weight": "weights",
        "model.0.weight.grad": "others",
        "optimiser.state[*]['exp_avg']": "optimiser",
        "optimiser.state[*]['exp_avg_sq']": "optimiser",
    }


def test_lost_thread_of_a_job_that_goes_on_is_told_once(jobs):
    source = """
        import threading
        kept = bytes(8 << 20)
        thread = threading.Thread(target=bytearray, args=(1 << 50,))
        thread.start()
        thread.join()
    """
    job = run_python(jobs, textwrap.dedent(source) + UNTIL_TOLD, "--stall", "0.5", "-v").says("died for lack of memory")
    job.await_looks(3)
    (jobs.folder / "done").touch()

    assert status(job) == 0
    assert "bytes[8388608]  kept" in job.output
    assert job.output.count("hangdoc: a thread of the job died for lack of memory.") == 1
