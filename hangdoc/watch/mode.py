"""What each mode adds to the one loop: how it waits, whom it tells, and when it stops. It decides nothing."""

import time

from hangdoc.capture.process_tree import ProcessTree
from hangdoc.model.diagnosis import Incident, Verdict
from hangdoc.watch.reporter import Reporter


class Mode:
    """The defaults suit a watcher that is not the job's parent, and that speaks on standard error."""

    def __init__(self, tree: ProcessTree, reporter: Reporter) -> None:
        self.tree, self.reporter = tree, reporter

    def pause(self, seconds: float) -> bool:
        """Wait until the next pulse, and return whether to go on watching."""
        time.sleep(seconds)
        return self.tree.is_alive()

    def stepped(self, verdict: Verdict, stalled_for: float) -> None:
        """Take note of the job's state after a pulse."""

    def failed(self, error: Exception) -> None:
        """Tell of a step that failed. A lack of descriptors or memory may pass, and so may what set off a fault."""
        self.reporter.complain(f"could not look at process {self.tree.root.pid}, and will try again: {error!r}")

    def report(self, incident: Incident, ends: bool = False) -> None:
        """Save and show an incident. `ends` says that an ending is about to follow."""
        self.reporter.report(incident, ends)

    def about_to_end(self, whole: bool) -> None:
        """Prepare for the first signal, to the whole job or to a part of it."""

    def ended(self, whole: bool, outcome: str, incident: Incident) -> None:
        """Tell how an ending went."""
        self.reporter.say(outcome)

    def ended_leftovers(self, outcome: str) -> None:
        """Tell how the ending went of what the job had left behind."""
        self.reporter.say(outcome)
