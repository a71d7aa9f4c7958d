"""Follows a process that it did not start until that ends, as the daemon does, and saves any report."""

import sys
from pathlib import Path

from hangdoc.capture.observer import Observer
from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.modes.attach import tree_of
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Watch
from hangdoc.watch.mode import Mode
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.schedule import WatchSchedule
from hangdoc.watch.settings import Settings


class Signalling(Mode):
    def stepped(self, verdict, stalled_for):
        Path("watched").touch()


tree, settings = tree_of(int(sys.argv[1])), Settings("watch")
examiner = Examiner(Observer(tree), settings, Catalogue())
watch = Watch(examiner, WatchSchedule(settings.stall), Signalling(tree, Reporter(settings.out)))
watch.run()
watch.finish(None)
