"""An Xid error is a job's cause only if it may be of one of its cards. NVML and the kernel's log are stand-ins."""

import shlex
import subprocess
import sys
import time

import pytest

from hangdoc.capture.gpu.job_cards import JobCards
from hangdoc.capture.gpu.nvml import CardUsers
from tests.support import gpu
from tests.support.jobs import HANGDOC
from tests.support.nvml import User, card
from tests.support.watching import reports

FIRST, SECOND, THIRD = "0000:3a:00", "0000:3b:00", "0000:3c:00"
JOB, STRANGER = 10, 4_000_001
LOST = CardUsers("", None)
STARVES_ON_A_CARD = """
import os, queue, sys
device = open("/dev/nvidia0")
print("pid", os.getpid(), flush=True)
sys.stdin.readline()
queue.Queue().get()
"""


def used(address, *pids):
    return CardUsers(address, dict.fromkeys(pids))


@pytest.mark.parametrize(("address", "is_the_cause"), [(FIRST, True), (SECOND, False)], ids=["own", "another job's"])
def test_a_report_names_only_the_xid_of_the_jobs_own_card(jobs, address, is_the_cause):
    nvml, variables = gpu.stand_ins(jobs.folder, card(), card(User(STRANGER)))
    command = shlex.join([HANGDOC, "run", "--stall", "1", "--", sys.executable, str(jobs.script(STARVES_ON_A_CARD))])
    script = f"{gpu.PRIVATE_DEVICES}; ln -sf $PWD/kmsg /dev/kmsg; exec {command}"
    job = jobs.start("unshare", "-rm", "sh", "-c", script, env=variables, stdin=subprocess.PIPE).says("pid")
    nvml.show(card(User(int(job.output.split()[1]))), card(User(STRANGER)))
    record = f"4,900,{time.monotonic_ns() // 1000},-;NVRM: Xid (PCI:{address}): 119, Timeout waiting for RPC\n"
    jobs.script(record, "kmsg")
    job.stdin.close()
    job.says("Report:")

    assert ("xid" in [found["id"] for found in reports(jobs)[0]["findings"]]) == is_the_cause


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([[used(FIRST, JOB), used(SECOND, STRANGER)]], [FIRST]),
        ([[used(FIRST, JOB), used(SECOND)], [used(FIRST, JOB), LOST]], [FIRST]),
        ([[used(FIRST, JOB), used(SECOND)], [used(FIRST, JOB), used(SECOND, JOB)], [LOST, LOST]], [FIRST, SECOND]),
        ([[used(FIRST, JOB), LOST]], [FIRST, SECOND, THIRD]),
        ([[used(SECOND, STRANGER)]], [SECOND]),
        ([[used(FIRST, JOB), CardUsers(SECOND, None)]], [FIRST, SECOND]),
        ([], [FIRST, SECOND, THIRD]),
    ],
    ids=[
        "a shared machine",
        "another's card falls off the bus",
        "its own cards fall off the bus",
        "a card was lost before the first sample",
        "a container that is shown the host's PIDs",
        "a card lists no processes",
        "no NVML",
    ],
)
def test_a_card_is_left_out_only_if_it_is_known_to_be_anothers(samples, expected):
    cards = JobCards()
    for sample in samples:
        cards.note(sample, [JOB])

    assert [address for address in (FIRST, SECOND, THIRD) if cards.may_include(address)] == expected
