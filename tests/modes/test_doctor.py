import os
import subprocess
import sys

import pytest

from hangdoc.cli.main import COMMANDS
from tests.support.jobs import HANGDOC
from tests.support.nvml import StandIn
from tests.support.watching import STARVED, hangdoc, refusing, status


def abilities(output):
    return {line[6:22].strip(): (line[:5].strip(), line[23:]) for line in output.splitlines()}


def test_it_really_captures_a_deadlock(jobs):
    done = hangdoc(jobs, "doctor", env=os.environ | StandIn(jobs.folder).environment)
    found = abilities(done.stdout)

    assert list(found)[:6] == ["tracing", "py-spy", "native stacks", "gdb", "sampling", "diagnosis"]
    assert list(found)[6:] == ["NVML", "cgroup counters", "reports folder"]
    assert found["native stacks"] == ("ok", "unwound 2 threads, without a stop")
    assert ({found[name][0] for name in ("py-spy", "gdb", "diagnosis", "NVML")}, done.returncode) == ({"ok"}, 0)
    assert not (jobs.folder / "hangdoc-reports").exists()


def test_a_test_program_that_is_slow_to_reach_its_deadlock_does_not_fail_the_check(jobs):
    source = """
        import sys
        from hangdoc.cli.main import main
        from hangdoc.modes import doctor
        assert "second.acquire()" in doctor.PATIENT
        dawdle = f"import time\\ndef dawdle():\\n    while time.process_time() < {doctor.OBSERVE}: pass"
        doctor.PATIENT = dawdle + doctor.PATIENT.replace("second.acquire()", "dawdle(); second.acquire()")
        sys.exit(main(["doctor"]))
    """
    job = jobs.start(sys.executable, jobs.script(source))

    assert (status(job), "proved a deadlock" in job.output) == (0, True), job.output


def test_each_lack_comes_with_its_fix(jobs):
    done = hangdoc(jobs, "doctor", "--out", "/proc/reports", env=os.environ | {"PATH": str(jobs.folder)})
    found = abilities(done.stdout)

    assert (found["gdb"][0], "apt-get install gdb" in found["gdb"][1]) == ("note", True)
    assert (found["reports folder"][0], "--out" in found["reports folder"][1], done.returncode) == ("FAIL", True, 1)


def test_what_was_not_seen_to_work_is_not_said_to(jobs):
    jobs.script("#!/bin/sh\nexit 1\n", "gdb").chmod(0o755)
    environment = os.environ | {"PATH": f"{jobs.folder}:{os.environ['PATH']}"}
    doctor = jobs.start(refusing(jobs, "perf_event_open"), HANGDOC, "doctor", env=environment)

    assert status(doctor) == 0
    found = abilities(doctor.output)
    assert (found["gdb"][0], "gdb failed: exit status 1" in found["gdb"][1]) == ("note", True)
    assert (found["sampling"][0], "perf_event_paranoid" in found["sampling"][1]) == ("note", True)


def test_a_job_that_may_not_be_traced(jobs):
    job = jobs.python("import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)" + STARVED).says("ready")
    doctor = jobs.start(*["setpriv", "--bounding-set=-sys_ptrace"] * (os.geteuid() == 0), HANGDOC, "doctor", job.pid)

    assert status(doctor) == 1
    state, detail = abilities(doctor.output)["tracing"]
    assert (state, "not dumpable" in detail, job.poll()) == ("FAIL", True, None)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(jobs, command):
    assert hangdoc(jobs, command, "--help").stdout.startswith(f"usage: hangdoc {command}")


@pytest.mark.parametrize(
    ("words", "completed"), [("hangdoc att", "attach"), ("hangdoc watch --on-incident-", "--on-incident-timeout")]
)
def test_bash_completes(jobs, words, completed):
    script = hangdoc(jobs, "completion", "bash").stdout
    ask = f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _shtab_hangdoc; echo $COMPREPLY"

    assert (
        subprocess.run(["bash", "-c", f"{script}\n{ask}"], capture_output=True, text=True).stdout.strip() == completed
    )
