"""Where a server's threads are taken to rest. A request may arrive while a look is still reading the threads."""

import pytest

from hangdoc.model.look import Changes, Look, NewProcess, ProcessLook, ThreadCounts
from hangdoc.model.snapshot import Frame, Process, Thread, Wait
from hangdoc.track.tracker import Tracker

PID = 7


def rests_here_after(*looks):
    """Each look is the function in which a worker waits, and whether the server had work in hand as it began."""
    tracker = Tracker(PID, 3, "host")
    for second, (function, has_work) in enumerate(looks, 1):
        thread = Thread(PID, (Frame("python", function, "model.py", 1),), wait=Wait("lock"))
        seen = ProcessLook(Process(PID, (thread,)), (ThreadCounts(PID, "S", (second, second)),), {})
        changes = Changes(new=(NewProcess(PID, 1, "python", None),) if second == 1 else ())
        tracker.add(Look(second, "", seconds=1, processes=(seen,), changes=changes))
        for _ in range(2):  # One look may lead to several decisions.
            tracker.note_work_in_hand(has_work)
    return tracker.snapshot().processes[0].threads[0].activity.rests_here


@pytest.mark.parametrize(
    ("looks", "expected"),
    [
        pytest.param([("take", False), ("take", False)], True, id="there in two looks with no work"),
        pytest.param([("take", False), ("take", False), ("predict", True)], False, id="and then elsewhere"),
        pytest.param([("predict", False), ("predict", True)], None, id="a request arrives during the first look"),
        pytest.param([("take", False), ("predict", True), ("predict", False)], None, id="or during a later one"),
    ],
)
def test_a_place_is_a_rest_only_after_two_looks_with_no_work_in_hand(looks, expected):
    assert rests_here_after(*looks) is expected
