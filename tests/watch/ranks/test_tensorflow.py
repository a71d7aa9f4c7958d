"""A real MultiWorkerMirroredStrategy job, with each worker in a network namespace of its own."""

import json
import os
import shlex
import sys

import pytest

from tests.support.jobs import HANGDOC, PROGRAMS
from tests.support.watching import attach, reports, status

pytestmark = pytest.mark.usefixtures("with_tensorflow")

WORKER = PROGRAMS / "ranks/keras_worker.py"
NETWORK = """
mount -t tmpfs none /run; ip link add wire0 type veth peer name wire1
for n in 0 1; do
  ip netns add host$n; ip link set wire$n netns host$n
  ip -n host$n addr add 10.77.0.$((n + 1))/24 dev wire$n; ip -n host$n link set wire$n up; ip -n host$n link set lo up
done
"""


def start(jobs, fault, *wrapper):
    lines = [NETWORK]
    for index in range(2):
        config = {
            "cluster": {"worker": ["10.77.0.1:7000", "10.77.0.2:7000"]},
            "task": {"type": "worker", "index": index},
        }
        command = shlex.join(["env", f"TF_CONFIG={json.dumps(config)}", *wrapper, sys.executable, str(WORKER), fault])
        lines.append(
            f"(nsenter --net=/run/netns/host{index} {command} & echo $! > pid{index}\n"
            f"wait $!; echo $? > status{index}) &"
        )
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
    return jobs.start(
        "unshare", *["-r"] * (os.geteuid() != 0), "-nm", "sh", "-c", "\n".join([*lines, "wait"]), env=os.environ | path
    )


def statuses(jobs, fault):
    job = start(jobs, fault, HANGDOC, "run", "--stall", "4", "--grace", "1", "--")
    assert status(job) == 0
    return [int((jobs.folder / f"status{index}").read_text()) for index in range(2)]


def test_a_worker_that_skips_a_step_is_named_and_all_end(jobs):
    assert statuses(jobs, "skip") == [124, 124]

    [report] = reports(jobs)
    assert (report["verdict"], report["findings"][0]["family"]) == ("hung", "collective-stall")
    assert "rank 1 is in `skip_batch`" in report["ranks"]


@pytest.mark.parametrize("fault", ["oom", "oom and hang"])
def test_a_worker_that_runs_out_of_memory_is_named_and_all_end(jobs, fault):
    assert 0 not in statuses(jobs, fault)

    [report] = reports(jobs)
    assert [event["rank"] for event in report["oom"] if event["severity"] == "error"] == [1]
    assert {process["rank"] for process in report["processes"]} == {0, 1}
    assert "after running out of memory" in report["ranks"].partition("rank 1 ")[2].partition(";")[0]


def test_a_slow_worker_ends_nothing(jobs):
    assert (statuses(jobs, "slow"), reports(jobs)) == ([0, 0], [])


@pytest.mark.heavy
def test_a_healthy_job_gets_the_right_result_through_100_captures(jobs):
    job = start(jobs, "until told").says("total 9.0")
    pids = [int((jobs.folder / f"pid{index}").read_text()) for index in range(2)]
    for number in range(100):
        [process] = attach(jobs, pids[number % 2], "--stall", "0")["processes"]
        assert any(frame["kind"] == "native" for thread in process["threads"] for frame in thread["frames"])
    (jobs.folder / "done").touch()

    assert status(job) == 0
    assert job.output.count("all sums were right") == 2
