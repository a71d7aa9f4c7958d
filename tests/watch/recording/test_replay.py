"""Recordings of real programs replay, with no process and no waiting, to the Actions that the live runs took.

`scripts/record-fixtures` makes them afresh.
"""

import os
import subprocess
import time

import pytest

from hangdoc import api
from hangdoc.watch.recording import replay
from hangdoc.watch.recording.entries import Decided
from tests.support.frameworks import LINE_OF_THE_HANG
from tests.support.trials import CASES, VERDICTS
from tests.watch.recording.fixtures import FOLDER, IN_FRAMEWORKS, RECORDED
from tests.watch.recording.scenes import SCENES


@pytest.mark.parametrize("name", [*RECORDED, *SCENES, *IN_FRAMEWORKS])
def test_a_recording_replays_to_the_live_actions(name, monkeypatch):
    path = str(FOLDER / f"{name}.gz")
    live = [(each.verdict, each.action.kind) for each in replay.read(path) if isinstance(each, Decided)]
    with monkeypatch.context() as patch:
        for module, function in ((time, "sleep"), (os, "fork"), (os, "kill"), (subprocess, "Popen")):
            patch.delattr(module, function)
        incident = api.analyze(path)
    ended = [decision for decision in incident.decisions if decision.action.startswith("end")]

    assert [(decision.verdict, decision.action) for decision in incident.decisions] == live
    if name.startswith("ok"):
        assert (ended, live[-1][0]) == ([], "exited")
    elif name in SCENES:
        assert ended[0].verdict == SCENES[name].ended_as
    elif name in IN_FRAMEWORKS:
        assert ended
        assert incident.diagnosis.findings[0].culprits[0].line == LINE_OF_THE_HANG
    else:
        assert ended[0].verdict in VERDICTS[CASES[name]["expect"]]
        assert incident.diagnosis.findings[0].family in CASES[name]["family"]


def test_a_probe_that_the_recording_lacks_is_missing_evidence(monkeypatch):
    path = str(FOLDER / "hang_spin_lock_leaked.gz")
    without = [entry for entry in replay.read(path) if type(entry).__name__ != "SpinProbe"]
    monkeypatch.setattr(replay, "read", lambda _: iter(without))

    assert {decision.action for decision in api.analyze(path).decisions} == {"wait"}
