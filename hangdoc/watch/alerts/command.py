"""Run `--on-incident`. Nothing of the job's reaches its command line; it all comes as variables."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from hangdoc.capture.own_processes import MarkedProcess, end_with_descendants
from hangdoc.formats.units import format_duration
from hangdoc.model.diagnosis import Incident
from hangdoc.report import store


def run(command: str, seconds: float, incident: Incident, folder: Path, complain: Callable[[str], None]) -> None:
    variables = {
        "HANGDOC_INCIDENT": str(folder),
        "HANGDOC_REPORT": str(folder / store.REPORT),
        "HANGDOC_VERDICT": incident.diagnosis.verdict,
        "HANGDOC_JOB_PID": str(incident.snapshot.processes[0].pid),
    }
    try:
        running = MarkedProcess(
            command, shell=True, stdin=subprocess.DEVNULL, env=os.environ | variables, start_new_session=True
        )
        if status := running.wait(seconds):
            complain(f"--on-incident exited with status {status}")
    except OSError as error:
        complain(f"--on-incident could not be started: {error.strerror}")
    except subprocess.TimeoutExpired:
        end_with_descendants(running)
        complain(f"--on-incident was ended after {format_duration(seconds)}")
