"""Short programs whose recordings reach the rules that no trial does: overdue steps, devices and `--progress`."""

import sys
from typing import NamedTuple

from tests.support import gpu
from tests.support.jobs import HANGDOC
from tests.support.nvml import User, card

IDLE, BUSY = card(), card(User(4_000_001, busy=True))
STEPS = """
import os, time
def pause():
    {}
for step in range(90):
    time.sleep(0.05)
    if step == 80:
        pause()
"""
COMPUTES = """
import time
end = time.monotonic() + 8
while time.monotonic() < end:
    sum(range(10**6))
    time.sleep(0.05)
    print({!r}, flush=True)
"""
AWAITS_A_CALLBACK = """
import ctypes, threading
from devices import StandIn
done = threading.Event()
callback = ctypes.CFUNCTYPE(None)(done.set)
StandIn().driver.cuLaunchHostFunc(ctypes.c_long({} * 1000), callback)
done.wait()
"""
KERNELS = """
from devices import StandIn
device = StandIn()
for step in range({}):
    device.kernel(0.05)
device.kernel({})
"""
ENDLESS_STEP = """
from devices import StandIn
device = StandIn()
for step in range(1000):
    device.kernel(0.05 if step < 150 else 10**6)
"""
RANKS = """
import os, queue, time
from devices import StandIn
device = StandIn()
if os.environ["RANK"] == "0":
    device.kernel({})
else:
    {}
"""
TWO_RANKS = ("sh", "-c", 'for RANK in 0 1; do RANK=$RANK WORLD_SIZE=2 "$@" & done; wait', "sh")


class Scene(NamedTuple):
    source: str
    options: str
    ended_as: str = ""
    """The verdict under which it is ended. A healthy one has none."""
    card: object = None
    launcher: tuple = ()


SCENES = {
    "hang_step_polls": Scene(
        STEPS.format("while not os.path.exists('never'): time.sleep(0.1)"), "--stall 1 --kill-after auto", "stalled"
    ),
    "ok_step_sleeps_once": Scene(STEPS.format("time.sleep(13)"), "--stall 1 --kill-after auto"),
    "hang_progress_missing": Scene(COMPUTES.format("retrying"), "--stall 1 --progress loss --kill-after 3", "stalled"),
    "ok_progress_appears": Scene(COMPUTES.format("loss 0.3"), "--stall 2 --progress loss --kill-after 4"),
    "hang_beside_idle_device": Scene(AWAITS_A_CALLBACK.format(10**6), "--stall 2", "hung", IDLE),
    "ok_beside_busy_device": Scene(AWAITS_A_CALLBACK.format(8), "--stall 2", card=BUSY),
    "hang_endless_kernel": Scene(ENDLESS_STEP, "--stall 2 --kill-after 5", "stalled", BUSY),
    "ok_one_long_kernel": Scene(KERNELS.format(0, 15), "--stall 2 --kill-after 4", card=BUSY),
    "hang_device_awaits_stuck_rank": Scene(
        RANKS.format(10**6, "queue.Queue().get()"), "--stall 2 --kill-after 4", "stalled", BUSY, TWO_RANKS
    ),
    "ok_device_awaits_late_rank": Scene(
        RANKS.format(15, "time.sleep(15)"), "--stall 2 --kill-after 4", "", BUSY, TWO_RANKS
    ),
}


def start(jobs, name, *words):
    scene, hangdoc, options = SCENES[name], [HANGDOC], {}
    if scene.card:
        hangdoc, options = gpu.HANGDOC_BESIDE_A_CARD, {"env": gpu.stand_ins(jobs.folder, scene.card)[1]}
    command = [*scene.launcher, sys.executable, jobs.script(scene.source)]
    return jobs.start(*hangdoc, "run", "--grace", "1", *scene.options.split(), *words, "--", *command, **options)
