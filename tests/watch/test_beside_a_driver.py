"""Jobs beside the threads of a GPU's driver and of NCCL. Each that is ended has a twin that is spared."""

import sys
from pathlib import Path

import pytest

from tests.support import gpu
from tests.support.frameworks import OFFLINE
from tests.support.jobs import HANGDOC
from tests.support.nvml import User, card
from tests.support.watching import environment_with, reports, status, whole_text

IDLE, BUSY_UNDER_ANOTHER_PID = card(), card(User(4_000_001, busy=True))
AWAITS_A_CALLBACK = """
import ctypes, sys, threading
from devices import StandIn
done = threading.Event()
callback = ctypes.CFUNCTYPE(None)(done.set)
StandIn().driver.cuLaunchHostFunc(ctypes.c_long(int(sys.argv[1]) * 1000), callback)
done.wait()
"""
DEADLOCK = """
import threading
from devices import StandIn
StandIn()
lock = threading.RLock()
with lock:
    thread = threading.Thread(target=lock.acquire)
    thread.start()
    thread.join()
"""
RANKS = """
import ctypes, os, queue, socket, sys, time
from devices import StandIn
device, (store, _) = StandIn(), socket.socketpair()
ctypes.CDLL("libmonitor.so").start_monitor(ctypes.c_long(store.fileno()))
def next_batch():
    queue.Queue().get()
if os.environ["RANK"] == "0":
    device.kernel(10**6 if sys.argv[1] == "stuck" else 12)
elif sys.argv[1] == "stuck":
    next_batch()
elif sys.argv[1] == "sleeps":
    time.sleep(12)
else:
    device.kernel(12)
"""
TWO_RANKS = ["sh", "-c", 'for RANK in 0 1; do RANK=$RANK WORLD_SIZE=2 "$@" & done; wait', "sh"]


def start(jobs, cards, options, *command, **variables):
    _, environment = gpu.stand_ins(jobs.folder, cards)
    watch = [*gpu.HANGDOC_BESIDE_A_CARD, "run", "--stall", "2", "--grace", "1", *options.split()]
    return jobs.start(*watch, "--", *command, env=environment | variables)


def test_the_drivers_own_timer_spares_no_wait_once_the_card_is_idle(jobs):
    job = start(jobs, IDLE, "", sys.executable, jobs.script(AWAITS_A_CALLBACK), 10**6)

    assert status(job) == 124, job.output
    assert "it is CUDA's" in whole_text(jobs)
    assert "GPU     0: Stand-in, 0 B of 16.0 GiB, 0% busy, 71 W of 700 W" in whole_text(jobs)


@pytest.mark.parametrize(
    ("cards", "device"),
    [(BUSY_UNDER_ANOTHER_PID, "/dev/nvidia0"), (IDLE, "/dev/kfd")],
    ids=["work under an unknown PID", "another maker's device"],
)
def test_a_device_that_may_be_working_spares_a_wait_for_its_callback(jobs, cards, device):
    job = start(jobs, cards, "", sys.executable, jobs.script(AWAITS_A_CALLBACK), 10, DEVICE_FILE=device)

    assert status(job) == 0, job.output


def test_a_busy_card_cannot_break_a_ring_of_known_holders(jobs):
    job = start(jobs, BUSY_UNDER_ANOTHER_PID, "", sys.executable, jobs.script(DEADLOCK))

    assert (status(job), reports(jobs)[-1]["verdict"]) == (124, "deadlocked")


def test_a_spin_behind_a_rank_that_is_stuck_is_stalled_despite_the_keep_alives(jobs):
    job = start(jobs, BUSY_UNDER_ANOTHER_PID, "--kill-after 4", *TWO_RANKS, sys.executable, jobs.script(RANKS), "stuck")

    assert status(job) == 124, job.output
    assert reports(jobs)[0]["findings"][0]["culprits"][0]["function"] == "next_batch"
    # The stuck rank may be ended first. The other's device is then no cause either.
    assert reports(jobs)[-1]["findings"][0]["family"] in ("queue-stall", "dead-worker")


@pytest.mark.parametrize("peer", ["sleeps", "computes"])
def test_a_spin_beside_a_rank_that_will_join_is_work(jobs, peer):
    job = start(jobs, BUSY_UNDER_ANOTHER_PID, "--kill-after 4", *TWO_RANKS, sys.executable, jobs.script(RANKS), peer)

    assert (status(job), reports(jobs)) == (0, []), job.output


@pytest.mark.heavy
@pytest.mark.parametrize(("outcome", "expected"), [("hang", 124), ("ok", 0)])
def test_beside_nvidias_real_ras_threads(jobs, outcome, expected):
    [library] = Path(environment_with("torch29")).parents[1].glob("lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2")
    command = [*TWO_RANKS, sys.executable, gpu.FOLDER / "ras.py", library, outcome]
    job = jobs.start("env", "QUIET_SECONDS=15", *OFFLINE, HANGDOC, "run", "--stall", "3", "--", *command)

    assert status(job) == expected, job.output
    if expected:
        processes = [each for each in reports(jobs)[-1]["processes"] if each["rank"] is not None]
        assert [len(each["socket_peers"]) for each in processes] == [1, 1]
        assert "it is NCCL's, and sends keep-alives" in whole_text(jobs)
    else:
        assert "Traceback" not in job.output
