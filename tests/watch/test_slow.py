"""A job that has become slow is told of once, with its line, and is never ended."""

import json
import os
import sys

import pytest

from tests.support.frameworks import OFFLINE
from tests.support.jobs import HANGDOC, PROGRAMS, until
from tests.support.pythons import VERSIONS, python, require_tensorflow
from tests.support.watching import attach, environment_with, hangdoc, outcomes, reports, run, run_python, status
from tests.support.webhook import webhook

SLOWS_DOWN = """
import os, queue, time
def train_step():
    time.sleep(0.02)
def log_metrics(step):
    if os.path.exists("slow"):
        time.sleep(0.25)
for step in range(10**6):
    train_step()
    log_metrics(step)
    if os.path.exists("hang"):
        queue.Queue().get()
"""
TWO_LINES = """
import time
def load():
    time.sleep(0.011)
def train():
    sum(range(10**5)); time.sleep(0.05)
print("ready", flush=True)
for step in range(10**6):
    load()
    train()
"""
TWO_LOOPS = """
import os, time
for {0} in range(10**6):
    time.sleep(0.02)
    if os.path.exists("slow"):
        break
for {0} in range(30):
    time.sleep(0.25)
"""
HEALTHY = {
    "another loop": TWO_LOOPS.format("step"),
    "a loop after one that polls": TWO_LOOPS.format("i"),
    "fewer requests": """
        import os, time
        def next_request():
            is_quiet = os.path.exists("slow")
            time.sleep(0.25 if is_quiet else 0.02)
            return not is_quiet or time.time() < os.path.getmtime("slow") + 8
        handled = 0
        while next_request():
            handled += 1
    """,
    "varied places": """
        import time
        def first(end):
            while time.monotonic() < end: sum(range(10**5))
        def second(end):
            while time.monotonic() < end: sum(range(10**5))
        first(time.monotonic() + 4)
        second(time.monotonic() + 4)
    """,
}
TRAINING = PROGRAMS / "slow/training.py"


def first_report(jobs, job):
    until(lambda: reports(jobs) or job.poll() is not None, "a report")
    assert reports(jobs), job.output[-4000:]
    return reports(jobs)[0]


def slow_down_once_watched(jobs, job):
    """The job must run under `-v`. By its fifth look, the usual time of its steps is known."""
    job.await_looks(5)
    (jobs.folder / "slow").touch()
    return job


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


def test_a_slowdown_is_told_once_is_not_ended_replays_and_hides_no_hang(jobs, hook):
    options = ("--stall", "0.5", "--kill-after", "1", "--record", "looks", "--notify", hook.url, "-v")
    job = slow_down_once_watched(jobs, run_python(jobs, SLOWS_DOWN, *options))
    report = first_report(jobs, job)
    replayed = json.loads(hangdoc(jobs, "analyze", "--format", "json", "looks").stdout)
    job.await_looks(3, "slow")
    page = next(jobs.folder.rglob("report.html")).read_text()
    (jobs.folder / "hang").touch()

    assert status(job) == 124, job.output
    assert [each["verdict"] for each in reports(jobs)] == ["slow", "hung"]
    assert outcomes(jobs) == [["reported", "ended"]] * 2
    assert [(each["function"], each["line"]) for each in report["findings"][0]["culprits"]] == [("log_metrics", 7)]
    assert (replayed["findings"], replayed["time_spent"]) == (report["findings"], report["time_spent"])
    until(lambda: len(hook.messages) > 1, "two messages")
    assert sorted(message.split()[0] for message in hook.messages) == ["HUNG", "SLOW"]
    assert "A step before" in page
    assert "Time of a step" in page


def test_steps_are_followed_while_their_variable_is_unset(jobs):
    source = """
        import os, time
        class Loop:
            done = 0
            def fetch(self):
                if os.path.exists("slow"):
                    time.sleep(0.3)
                return self.done
            def advance(self):
                batch_idx = self.fetch()
                if not os.path.exists("slow"):
                    time.sleep(0.02)
            def run(self):
                while self.done < 10**6:
                    self.advance()
                    self.done += 1
        Loop().run()
    """
    report = first_report(jobs, slow_down_once_watched(jobs, run_python(jobs, source, "--stall", "0.5", "-v")))

    assert (report["verdict"], report["findings"][0]["culprits"][0]["function"]) == ("slow", "fetch")
    assert report["processes"][0]["pace"]["counter"] == "batch_idx"


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_is_not_slow(jobs, name):
    job = run_python(jobs, HEALTHY[name], "--stall", "0.2" if name == "varied places" else "0.5", "-v")
    if name != "varied places":
        slow_down_once_watched(jobs, job)

    assert (status(job), reports(jobs)) == (0, []), job.output


def test_a_consumer_whose_messages_have_become_rare_is_not_slow(jobs):
    feeder = """
        import os, time
        while not os.path.exists("slow"):
            print(time.sleep(0.02), flush=True)
        for _ in range(30):
            print(time.sleep(0.25), flush=True)
    """
    consumer = "import sys\nfor n, message in enumerate(sys.stdin):\n    pass"
    pipeline = '"$1" "$2" | "$0" run -v --stall 0.5 -- "$1" "$3"'
    scripts = jobs.script(feeder, "feeder.py"), jobs.script(consumer, "consumer.py")
    job = slow_down_once_watched(jobs, jobs.start("sh", "-c", pipeline, HANGDOC, sys.executable, *scripts))

    assert (status(job), reports(jobs)) == (0, []), job.output


def test_computing_without_end_is_told_with_its_line(jobs):
    source = """
        import hashlib
        def derive():
            hashlib.pbkdf2_hmac("sha256", b"word", b"salt", 2 * 10**9)
        derive()
    """
    job = run_python(jobs, source, "--stall", "0.2", "--kill-after", "auto")
    report = first_report(jobs, job)

    assert (report["rule"], report["findings"][0]["culprits"][0]["function"]) == ("endless-computing", "derive")
    assert report["slow_for"] >= 6
    assert job.poll() is None


GRAPH_LOOP = """
import time, tensorflow as tf
@tf.function
def converge(turns):
    return tf.while_loop(lambda i, x: i < turns, lambda i, x: (i + 1, tf.tanh(x @ x)), (0, tf.ones([200, 200])))
def main():
    end = time.monotonic() + 25
    while time.monotonic() < end:
        converge(tf.constant({}))
main()
"""


@pytest.mark.heavy
def test_one_call_for_which_native_threads_compute_without_end_is_told(jobs, with_tensorflow):
    report = first_report(jobs, run_python(jobs, GRAPH_LOOP.format(2**31 - 1), "--stall", "0.5"))

    assert (report["rule"], report["findings"][0]["culprits"][0]["function"]) == ("endless-computing", "main")


@pytest.mark.heavy
def test_many_such_calls_that_each_end_are_not_slow(jobs, with_tensorflow):
    job = run_python(jobs, GRAPH_LOOP.format(500), "--stall", "0.5")

    assert status(job) == 0
    assert [each for each in reports(jobs) if each["verdict"] == "slow"] == []


@pytest.mark.parametrize("version", VERSIONS)
def test_attach_says_where_a_working_jobs_time_goes(jobs, version):
    job = jobs.python(TWO_LINES, python(version)).says("ready")
    rows = attach(jobs, job.pid, "--stall", "8")["time_spent"]

    assert [row["where"].split()[0] for row in rows[:2]] == ["train", "load"]
    assert rows[0]["where"].endswith(":6)")


@pytest.mark.heavy
def test_a_crowded_processor_is_named(jobs):
    pinned = ("taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable)
    source = "for step in range(10**9):\n    sum(range(10**5))"
    job = slow_down_once_watched(jobs, run(jobs, "--stall", "1", "-v", "--", *pinned, jobs.script(source)))
    for _ in range(12):
        jobs.start(*pinned, "-c", "while True: pass")

    assert "It waits for a processor" in first_report(jobs, job)["findings"][0]["summary"]


def slow_down_and_check(jobs, job, part, steps=150):
    """Return the finding, once it has been seen to blame the line that was slowed."""
    taken = jobs.folder / "steps"
    until(lambda: job.poll() is not None or (taken.exists() and taken.stat().st_size > steps), "steps", 300)
    (jobs.folder / "slow").touch()
    finding = first_report(jobs, job)["findings"][0]

    lines = TRAINING.read_text().splitlines()
    assert lines[finding["culprits"][0]["line"] - 1].endswith(f"# {part}"), finding
    return finding


@pytest.mark.heavy
@pytest.mark.parametrize("part", ["loader", "callback"])
@pytest.mark.parametrize("framework", ["keras", "tf_data", "lightning", "hugging_face"])
def test_a_slowed_part_of_a_real_framework_gets_its_line(jobs, framework, part):
    name = {"lightning": "frameworks", "hugging_face": "hugging-face"}.get(framework)
    if not name:
        require_tensorflow()
    command = [environment_with(name) if name else sys.executable, TRAINING, framework, part]
    job = run(jobs, "--stall", "2", "--no-kill", "--", *command, env=os.environ | {"HF_HUB_OFFLINE": "1"})

    assert slow_down_and_check(jobs, job, part, steps=300)["id"] == "slower-steps"


@pytest.mark.heavy
@pytest.mark.parametrize("part", ["loader", "callback"])
@pytest.mark.parametrize("watchers", ["one", "each"], ids=["on one machine", "in a round"])
def test_a_straggler_among_gloo_ranks_gets_its_line(jobs, part, watchers):
    watch, train = (
        [HANGDOC, "run", "--stall", "2", "--no-kill", "--"],
        [environment_with("torch"), TRAINING, "ddp", part],
    )
    launch = ["sh", "-c", 'for RANK in 0 1; do RANK=$RANK "$@" & done; wait', "sh"]
    command = [*watch, *launch, *train] if watchers == "one" else [*launch, *watch, *train]
    variables = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500", "GLOO_SOCKET_IFNAME": "lo"}
    job = jobs.start(*OFFLINE, *command, env=os.environ | variables)

    assert slow_down_and_check(jobs, job, part, steps=600)["summary"].startswith("Rank 1 holds up the others")
    assert len(reports(jobs)) == 1
