"""Run one case of tests/programs/gpu under hangdoc, and say what went wrong. This needs only the standard library."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.gpu.table import KILL_AFTER

PROGRAMS = Path(__file__).parents[1] / "programs/gpu"
TIME_TO_GO = 5


def faults(hangdoc, python, case, folder, seconds, **variables):
    """`hangdoc` is the start of a command. The output, the reports and the recording `looks` are left in `folder`."""
    program, *arguments = case.program.split()
    watch = ["run", *case.options, "--grace", "2", "--out", "reports", "--record", "looks"]
    command = [*hangdoc, *watch, "--", python, *launcher(case), PROGRAMS / program, *arguments]
    with open(folder / "output.txt", "wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        job = subprocess.Popen(command, cwd=folder, env=os.environ | variables, **streams)
    seen, deadline = set(), time.monotonic() + seconds
    while job.poll() is None and time.monotonic() < deadline:
        seen.update(tree(job.pid))
        time.sleep(0.2)
    if job.returncode is None:
        end_what_is_left(seen, patience=0)
        job.wait()
        return [f"it had not ended after {seconds:.0f} s"]
    reports = [json.loads(path.read_text()) for path in sorted(folder.glob("reports/*/report.json"))]
    # A shell gives a death by a signal in this way.
    found = outcome_faults(case, 128 - job.returncode if job.returncode < 0 else job.returncode, reports)
    if left := end_what_is_left(seen, TIME_TO_GO):
        found.append(f"{len(left)} processes were left")
    return found


def launcher(case):
    if not case.ranks:
        return []
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    return ["-m", "torch.distributed.run", f"--nproc-per-node={case.ranks}", *address]


def outcome_faults(case, status, reports):
    if not case.hangs:
        # A long wait may be reported, unless the options would end the job for that.
        allowed = () if case.options == KILL_AFTER else ("stalled", "slow")
        found = [f"it was called {each['verdict']}" for each in reports if each["verdict"] not in allowed]
        return [*found, f"exit status {status}"] if status else found
    if status != (128 + signal.SIGKILL if case.verdicts == ("exited",) else 124) or not reports:
        return [f"exit status {status}, with {len(reports)} reports"]
    report, found = reports[-1], []
    family = report["findings"][0]["family"] if report["findings"] else None
    if report["verdict"] not in case.verdicts:
        found.append(f"verdict {report['verdict']}")
    if case.families and family not in case.families:
        found.append(f"family {family}")
    if case.names not in json.dumps([report["findings"], report.get("ranks"), report.get("leftovers")]):
        found.append(f"it does not name `{case.names}`")
    return found


def end_what_is_left(processes, patience):
    """Kill those of a case's processes that do not end by themselves in time, and return their PIDs."""
    deadline = time.monotonic() + patience
    while (left := [pid for pid, began in processes if start_time(pid) == began]) and time.monotonic() < deadline:
        time.sleep(0.1)
    for pid in left:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return left


def tree(pid):
    """Yield the PID and the start time of a process and of each of its living descendants."""
    if began := start_time(pid):
        yield pid, began
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                yield from tree(int(child))


def start_time(pid):
    """Return when a process began, or None if it has ended."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return None if fields[0] == b"Z" else fields[19]
    return None
