"""What the daemon does with an incident: save it for the job's user, log it, and prune old ones."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

from hangdoc.linux import deadline
from hangdoc.model.diagnosis import Incident
from hangdoc.modes.daemon.configuration import Configuration
from hangdoc.modes.daemon.log import WARNING, Log
from hangdoc.report import store, summary, text
from hangdoc.watch.alerts.alerts import Alerts
from hangdoc.watch.reporter import Reporter


class Tally:
    def __init__(self) -> None:
        self.incidents: Counter[str] = Counter()
        self.ended = 0


class DaemonReporter(Reporter):
    def __init__(self, configuration: Configuration, user: tuple[int, int], log: Log, tally: Tally) -> None:
        out = configuration.settings.out
        if os.geteuid() == 0 and user[0] != 0:
            super().__init__(os.path.join(out, str(user[0])), owner=user)
        else:
            super().__init__(out)
        self._configuration, self._log, self._tally = configuration, log, tally
        self.alerts = Alerts(configuration.settings, log.once)

    def report(self, incident: Incident, ends: bool = False) -> None:
        incident, where = self.incidents.save(incident, ends)
        diagnosis = incident.diagnosis
        if self.incidents.has_new_verdict:
            self._tally.incidents[diagnosis.verdict] += 1
        cause = f" Cause: {diagnosis.findings[0].id}." if diagnosis.findings else ""
        line = f"{diagnosis.verdict}: {summary.headline(incident)}.{cause}"
        if not self.folder:
            # The log is then all that is left of the diagnosis.
            self._log.write(line, WARNING)
            self._log.once(where)
            self.say(text.render(incident, colour=False))
            return
        self._log.write(f"{line} {where}", WARNING)
        with suppress(OSError):
            deadline.within(deadline.WRITING, self.out, self._prune)

    def say(self, text: str) -> None:
        for line in filter(None, text.splitlines()):
            self._log.write(line.removeprefix("hangdoc: "))

    def _prune(self) -> None:
        out = Path(self.out)
        own = [path for path in store.find([out]) if path.parent == out]
        for old in own[: -self._configuration.keep]:
            shutil.rmtree(old, ignore_errors=True)
