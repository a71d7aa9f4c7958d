"""The cases of `scripts/test --gpu` keep working: beside stand-ins, and in each framework on a processor."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu import cases
from tests.gpu.table import CASES
from tests.support import gpu
from tests.support.frameworks import OFFLINE
from tests.support.jobs import HANGDOC, ROOT
from tests.support.nvml import User, card
from tests.support.pythons import require_tensorflow
from tests.support.watching import environment_with

PATIENCE = 200
IN_ANY_FRAMEWORK = [case for case in CASES if case.needs == ("tensorflow",)]


def on_a_processor(case):
    return pytest.param(case, id=case.name, marks=() if case in IN_ANY_FRAMEWORK else pytest.mark.heavy)


@pytest.mark.parametrize("case", IN_ANY_FRAMEWORK, ids=lambda case: case.program.split()[-1])
def test_beside_the_stand_ins(tmp_path, case):
    _, variables = gpu.stand_ins(tmp_path, card(User(4_000_001, busy=True)))
    case = case._replace(program=case.program.replace("tensorflow", "stand-in"))

    assert cases.faults(gpu.HANGDOC_BESIDE_A_CARD, sys.executable, case, tmp_path, PATIENCE, **variables) == []


@pytest.mark.parametrize("case", [on_a_processor(case) for case in CASES if not case.needs_card])
def test_on_a_processor(tmp_path, case):
    if case in IN_ANY_FRAMEWORK:
        require_tensorflow()
        python = sys.executable
    else:
        python = environment_with("frameworks" if "lightning" in case.needs else case.needs[0])
    variables = {"DEVICE": "cpu", "QUIET_SECONDS": "8", "OMP_NUM_THREADS": "1"}

    assert cases.faults([*OFFLINE, HANGDOC], python, case, tmp_path, PATIENCE, **variables) == []


def test_each_case_is_a_function_of_its_program():
    for case in CASES:
        program, *_, function = case.program.split()
        assert f"\ndef {function}(" in (cases.PROGRAMS / program).read_text()


@pytest.mark.heavy
def test_nvidias_assembler_accepts_the_kernels(tmp_path):
    environment = Path(environment_with("torch214")).parents[1]
    [assembler] = environment.glob("lib/*/site-packages/triton/backends/nvidia/bin/ptxas")
    subprocess.run([assembler, "-arch=sm_90", cases.PROGRAMS / "kernels.ptx", "-o", tmp_path / "cubin"], check=True)

    assert all(name in (tmp_path / "cubin").read_bytes() for name in (b"spin_while_set", b"work_for"))


def test_on_a_machine_with_no_card_it_says_so_and_fails(tmp_path):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho No devices were found; exit 6\n")
    tool.chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run([ROOT / "scripts/test", "--gpu"], capture_output=True, text=True, env=variables)

    assert (done.returncode, "no NVIDIA card" in done.stderr) == (1, True)
