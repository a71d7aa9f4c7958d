"""NCCL's real flight recorder, in PyTorch's CUDA wheels, is filled as ProcessGroupNCCL would fill it, with no card."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.support import gpu
from tests.support.frameworks import OFFLINE
from tests.support.jobs import PROGRAMS
from tests.support.nvml import User, card
from tests.support.watching import environment_with, reports

pytestmark = pytest.mark.heavy
PROGRAM = PROGRAMS / "ranks/nccl_set_ups.py"
ABSENT_AT = len(PROGRAM.read_text().splitlines())
THREE_RANKS = ["sh", "-c", 'for RANK in 0 1 2; do RANK=$RANK WORLD_SIZE=3 "$@" & done; wait', "sh"]
VARIABLES = {"TORCH_FR_BUFFER_SIZE": "50", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
MEMBER_FUNCTIONS = ("3getEv", r"15record_pg_ranks\w+", r"6recordEm\w+", "9retire_idESt8optionalImEb")
NEVER_CALLED = "ranks 0, 2 wait in all_reduce 21; rank 1 finished 20, and is at"
SENTENCES = {
    "plain": NEVER_CALLED,
    "gloo_beside": NEVER_CALLED,
    "blocking_wait": NEVER_CALLED,
    "batch_isend_irecv": "rank 0 waits in send to rank 1; rank 2 waits in recv from rank 1; rank 1 is at",
    "captured_in_a_graph": NEVER_CALLED,
    "captured_just_before": NEVER_CALLED,
    "group_made_anew": NEVER_CALLED,
    "group_made_anew_and_never_called": "ranks 0, 2 wait in all_reduce 1; rank 1 made no call in that group, and is at",
    "gloo_made_anew": "ranks 0, 2 wait in all_reduce 4; rank 1 finished 3, and is at",
    "pipeline": "rank 2 waits in recv from rank 1; rank 1 is at",
}


@cache
def offsets(library):
    symbols = subprocess.check_output(f"nm {library} | grep ' _ZN4c10d14FlightRecorderI'", shell=True, text=True)
    return [int(re.search(rf"^(\w+) . \w+CUDAEventEE{name}$", symbols, re.M)[1], 16) for name in MEMBER_FUNCTIONS]


def build(folder, python):
    [torch] = Path(python).parents[1].glob("lib/*/site-packages/torch")
    (folder / "offsets.json").write_text(json.dumps(offsets(torch / "lib/libtorch_cuda.so")))
    header = (torch / "include/torch/csrc/distributed/c10d/logger.hpp").read_text()
    (folder / "status.h").write_text(re.search(r"^struct ProcessGroupStatus \{.*?^\};", header, re.M | re.S)[0])
    source = PROGRAM.with_name("nccl_recorder.cc")
    subprocess.run(["g++", "-std=c++17", "-shared", "-fPIC", "-I.", source, "-olibrecorder.so"], cwd=folder, check=True)


@pytest.mark.parametrize(
    ("version", "set_up"),
    [*(("torch214", each) for each in SENTENCES), ("torch29", "blocking_wait"), ("torch29", "batch_isend_irecv")],
)
def test_the_absent_rank_and_its_line_are_named(jobs, version, set_up):
    build(jobs.folder, python := environment_with(version))
    _, variables = gpu.stand_ins(jobs.folder, card(User(4_000_001, busy=True)))
    watch = [*OFFLINE, *gpu.HANGDOC_BESIDE_A_CARD, "run", "--stall", "3", "--"]
    job = jobs.start(*watch, *THREE_RANKS, python, PROGRAM, set_up, env=variables | VARIABLES).says("Report:")

    report = reports(jobs)[0]
    assert report["ranks"] == f"{SENTENCES[set_up]} {PROGRAM.name}:{ABSENT_AT}", job.output
    [found] = [each for each in report["findings"] if each["family"] == "collective-stall"]
    assert found["summary"].startswith("Rank 1 ")
    assert found["culprits"][0]["line"] == ABSENT_AT
