"""What the daemon does with an incident: save it for the job's user, log it, prune old ones, and run the hook."""

import os
import shutil
import signal
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from hangdoc.model.diagnosis import Incident
from hangdoc.modes.daemon.configuration import Configuration
from hangdoc.modes.daemon.log import WARNING, Log
from hangdoc.report import store, summary
from hangdoc.units import format_duration
from hangdoc.watch.reporter import Reporter


class Tally:
    def __init__(self) -> None:
        self.incidents: Counter[str] = Counter()
        self.ended = 0


class DaemonReporter(Reporter):
    def __init__(self, configuration: Configuration, user: tuple[int, int], log: Log, tally: Tally) -> None:
        settings = configuration.settings
        for_another = os.geteuid() == 0 and user[0] != 0
        self._out = Path(settings.out, str(user[0])) if for_another else Path(settings.out)
        super().__init__(settings._replace(out=str(self._out)), lambda _: None, user if for_another else None)
        self._configuration, self._log, self._tally = configuration, log, tally

    def report(self, incident: Incident) -> None:
        where, diagnosis = self.save(incident), incident.diagnosis
        self._tally.incidents[diagnosis.verdict] += 1
        cause = f" Cause: {diagnosis.findings[0].id}." if diagnosis.findings else ""
        self._log.write(
            f"{diagnosis.verdict}: {summary.headline(incident)}.{cause} {where * bool(self.folder)}".strip(), WARNING
        )
        if not self.folder:
            self._log.once(where)
            return
        own = [path for path in store.find([self._out]) if path.parent == self._out]
        for old in own[: -self._configuration.keep]:
            shutil.rmtree(old, ignore_errors=True)
        if self._configuration.on_incident:
            threading.Thread(target=self._run_command, args=(incident, self.folder.absolute()), daemon=True).start()

    def say(self, text: str) -> None:
        for line in filter(None, text.splitlines()):
            self._log.write(line.removeprefix("hangdoc: "))

    def _run_command(self, incident: Incident, folder: Path) -> None:
        """Nothing of the job's reaches the command line; it all comes as variables."""
        command, deadline = self._configuration.on_incident or "", self._configuration.on_incident_timeout
        variables = {
            "HANGDOC_INCIDENT": str(folder),
            "HANGDOC_REPORT": str(folder / store.REPORT),
            "HANGDOC_VERDICT": incident.diagnosis.verdict,
            "HANGDOC_JOB_PID": str(incident.snapshot.processes[0].pid),
        }
        try:
            running = subprocess.Popen(
                command, shell=True, stdin=subprocess.DEVNULL, env=os.environ | variables, start_new_session=True
            )
            if status := running.wait(deadline):
                self._log.once(f"--on-incident exited with status {status}")
        except OSError as error:
            self._log.once(f"--on-incident could not be started: {error.strerror}")
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(running.pid, signal.SIGKILL)
            running.wait()
            self._log.once(f"--on-incident was ended after {format_duration(deadline)}")
