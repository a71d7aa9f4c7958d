"""Follows a process that it did not start until that ends, as the daemon does, and saves any report."""

import sys
import time
from pathlib import Path

from hangdoc.diagnose.matching.catalogue import Catalogue
from hangdoc.modes.attach import tree_of
from hangdoc.track.tracker import Tracker
from hangdoc.watch.examiner import Examiner
from hangdoc.watch.loop import Monitor
from hangdoc.watch.reporter import Reporter
from hangdoc.watch.settings import Settings

tracker = Tracker(tree_of(int(sys.argv[1])), Settings())
monitor = Monitor(Examiner(tracker, Catalogue()), Settings(), Reporter(Settings(), tracker.output.ignore))
while tracker.family.is_alive():
    monitor.tick()
    Path("watched").touch()
    time.sleep(1)
monitor.ended_by_itself(None)
