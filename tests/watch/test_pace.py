"""A job's steps are learned from outside, and shown."""

import gzip
import json
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hangdoc.capture.output.bars import latest_bar
from hangdoc.capture.steps.counters import MainStack
from hangdoc.linux.memory import Memory
from tests.capture.looks import look
from tests.support.jobs import HANGDOC, PROGRAMS, until
from tests.support.pythons import VERSIONS, python, require_tensorflow
from tests.support.watching import attach, environment_with, hangdoc, reports, run, run_python, status

STUCK_AT_60 = """
import os, time
secret_number = 987654321
def wait_for_checkpoint():
    while not os.path.exists("never"):
        time.sleep(0.1)
def train():
    samples = 0
    for step in range(1000):
        samples += 32
        time.sleep(0.05)
        if step == 60:
            wait_for_checkpoint()
train()
"""
ONLY_RETRIES = """
import socket, time
print("ready", flush=True)
for attempt in range(10**9):
    try:
        socket.socket(socket.AF_UNIX).connect("service")
    except OSError:
        time.sleep(0.1)
"""
ONLY_A_BAR = """
import os, subprocess, time
subprocess.call(["sh", "-c", "for n in $(seq 40); do printf '\\\\r %s/99 [00:01<00:09]' $n; sleep 0.1; done &"])
while not os.path.exists("never"):
    time.sleep(0.1)
"""
STEPS = 'import time\nprint("ready", flush=True)\nfor step in range(10**6):\n    time.sleep(0.05)\n'
OVER_A_LIST = """
import time
print("ready", flush=True)
for pause in [0.05] * 10**4:
    time.sleep(pause)
"""
ENVIRONMENTS = {"torch": "torch", "jax": "jax", "lightning": "frameworks"}
LOOPS = [
    pytest.param(loop, talk, marks=[pytest.mark.heavy] * (loop.partition("_")[0] in ENVIRONMENTS))
    for loop in (
        "keras_fit",
        "lightning_fit",
        *(f"{name}_{level}" for name in ("tensorflow", "torch", "jax") for level in ("module", "function")),
    )
    for talk in ("silent", "talkative")
]


@pytest.mark.parametrize("version", VERSIONS)
def test_an_overdue_step_is_shown_and_ended_and_no_other_number_is_kept(jobs, version):
    options = ("--stall", "1", "--kill-after", "3", "--record", "looks")
    job = run(jobs, *options, "--", python(version), jobs.script(STUCK_AT_60))

    assert status(job) == 124, job.output
    report = reports(jobs)[-1]
    assert (report["processes"][0]["pace"]["counter"], report["findings"][0]["id"]) == ("step", "polls-or-retries")
    assert "Pace    Step 60 has taken" in job.output
    assert "Time of a step" in max(jobs.folder.rglob("report.html")).read_text()
    replayed = hangdoc(jobs, "analyze", "--format", "json", "looks").stdout
    assert json.loads(replayed)["decisions"][-1]["action"] == "end job"
    assert b"987654321" not in gzip.decompress((jobs.folder / "looks").read_bytes())


@pytest.mark.parametrize("version", VERSIONS)
def test_a_loop_over_a_list_counts_its_own_steps(jobs, version):
    job = jobs.python(OVER_A_LIST, python(version)).says("ready")
    pace = attach(jobs, job.pid, "--stall", "6")["processes"][0]["pace"]

    assert pace["counter"] == "iteration"
    assert 0 < pace["rate"] < 21


@pytest.mark.parametrize("version", VERSIONS)
def test_a_loops_counter_is_not_credited_to_the_frame_that_called_it(jobs, version):
    source = """
        import time
        def poll():
            for row in [0.5] * 99:
                print("ready", flush=True)
                time.sleep(3600)
        def step():
            poll()
        step()
    """
    job = jobs.python(source, python(version)).says("ready")
    seen = look(job.pid)
    with Memory(job.pid) as memory:
        stack = MainStack(memory, seen.runtime.layout, seen.stacks[job.pid].thread_id)
        levels = stack.levels()
        owners = {stack.code(levels[depth]).function for _, depth in stack.all_counters(levels).values()}

    assert owners == {"poll"}


def test_a_progress_bar_counts_where_no_variable_does(jobs):
    job = run_python(jobs, ONLY_A_BAR, "--stall", "1", "--kill-after", "3")

    assert status(job) == 124, job.output
    assert "Step 40 has taken" in job.output


def test_a_retry_counter_is_no_step(jobs):
    job = jobs.python(ONLY_RETRIES).says("ready")

    assert attach(jobs, job.pid, "--stall", "6")["processes"][0]["pace"] is None


@pytest.mark.parametrize(("loop", "talk"), LOOPS)
def test_the_learned_rate_is_within_a_tenth_of_the_truth(jobs, loop, talk):
    name = ENVIRONMENTS.get(loop.partition("_")[0])
    if not name:
        require_tensorflow()
    job = jobs.start(environment_with(name) if name else sys.executable, PROGRAMS / "paced/loops.py", loop, talk)
    steps = jobs.folder / "steps"
    until(lambda: job.poll() is not None or (steps.exists() and len(steps.read_text().split()) > 5), "steps")
    before = len(steps.read_text().split())
    pace = attach(jobs, job.pid, "--stall", "14")["processes"][0]["pace"]
    times = [float(word) for word in steps.read_text().split()[before:]]

    assert pace["rate"] == pytest.approx((len(times) - 1) / (times[-1] - times[0]), rel=0.1), pace


def test_status_and_metrics_carry_the_step_and_the_rate(jobs):
    job = jobs.python(STEPS).says("ready")
    jobs.start(HANGDOC, "watch", "--stall", "2", "--metrics-file", "metrics", job.pid)
    until(lambda: "steps a second" in hangdoc(jobs, "status").stdout, "a rate")
    until(lambda: (jobs.folder / "metrics").exists() and "{pid=" in (jobs.folder / "metrics").read_text(), "metrics")
    families = text_string_to_metric_families((jobs.folder / "metrics").read_text())
    own = {sample.name: sample.value for family in families for sample in family.samples if "pid" in sample.labels}

    assert own.keys() == {"hangdoc_job_step", "hangdoc_job_steps_per_second", "hangdoc_job_step_seconds"}
    assert own["hangdoc_job_step"] > 0 < own["hangdoc_job_steps_per_second"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\r 15%|#5   | 150/1000 [00:12<01:09, 12.1it/s]\r 15%|#5   | 151/1000 [00:12<01:09, 12.1it/s]", (151, 1000)),
        ("\x1b[1m 151/1000\x1b[0m \x1b[32m━━━\x1b[0m\x1b[37m━━━━\x1b[0m 1:09 82ms/step", (151, 1000)),
        (" 151/1000 [===>..........................] - ETA: 1:09", (151, 1000)),
        ("Epoch 0/9 ━━━╺━━━━━━━━━━ 151/1000 0:00:12 • 0:01:09 12.1it/s", (151, 1000)),
        ("2026/12/28 attempt 3/10 failed", None),
    ],
    ids=["tqdm", "Keras 3", "Keras 2", "Rich", "no bar"],
)
def test_progress_bars_are_read(text, expected):
    assert latest_bar(text.encode()) == expected


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.get_context('fork').Process"])
def test_the_work_of_a_worker_that_has_ended_still_counts(jobs, worker):
    """The step polls for longer than `--kill-after`, and for most of that time a worker computes."""
    source = f"""
        import multiprocessing, threading, time
        def compile_graph():
            end = time.monotonic() + 7
            while time.monotonic() < end:
                sum(range(10**5))
        for step in range(90):
            time.sleep(0.05)
            if step == 80:
                {worker}(target=compile_graph).start()
                end = time.monotonic() + 10
                while time.monotonic() < end:
                    time.sleep(0.1)
    """
    job = run_python(jobs, source, "--stall", "1", "--kill-after", "7")

    assert status(job) == 0, job.output


def test_a_parent_that_passes_on_a_heartbeat_does_not_hide_its_childs_overdue_step(jobs):
    child = jobs.script(STUCK_AT_60.replace("time.sleep(0.1)", "print(time.sleep(0.1), flush=True)"), "child.py")
    parent = f"""
        import subprocess, sys
        for line in subprocess.Popen([sys.executable, "{child}"], stdout=subprocess.PIPE).stdout:
            print(line, flush=True)
    """
    job = run_python(jobs, parent, "--stall", "1", "--kill-after", "3")

    assert (status(job), reports(jobs)[-1]["findings"][0]["culprits"][0]["function"]) == (124, "wait_for_checkpoint")


@pytest.mark.parametrize("pause", ["threading.Event().wait(0.1)", "time.sleep(0.05 if step != 70 else 6)"])
def test_light_steps_and_one_long_sleep_are_spared_under_such_a_parent(jobs, pause):
    child = jobs.script(f"import threading, time\nfor step in range(120):\n    {pause}\n", "child.py")
    parent = f"import subprocess, sys\nsubprocess.run([sys.executable, '{child}'], stdout=subprocess.PIPE)"
    job = run_python(jobs, parent, "--stall", "0.5", "--kill-after", "auto")

    assert status(job) == 0, job.output


@pytest.mark.parametrize(("indent", "expected"), [("", 0), ("    ", 124)], ids=["after the loop", "in the loop"])
def test_a_bar_that_is_never_seen_full_counts_only_in_its_loop(jobs, indent, expected):
    source = f"""
import time
def wait():
    end = time.monotonic() + 12
    while time.monotonic() < end:
        time.sleep(0.1)
for name in map(str, range(1, 100)):
    print(name + "/100 [=====>....]", flush=True)
    time.sleep(0.06)
{indent}if name == "99": wait()
"""
    job = run_python(jobs, source, "--stall", "1", "--kill-after", "3")

    assert status(job) == expected, job.output[-2000:]
