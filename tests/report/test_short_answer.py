"""The terminal's one screen, and `--format brief`."""

import json

import pytest
from msgspec.structs import replace

from hangdoc import api
from hangdoc.model.diagnosis import Bystander
from hangdoc.model.outcome import Outcome
from hangdoc.report import text
from tests.report import incidents

ENDED = (Outcome("ended", "2026-01-02T03:04:06.000+00:00", "Ended 1 process.", 75.0),)
KEYS = {
    **dict.fromkeys(("verdict", "summary", "cause", "signature", "test", "ranks", "memory", "fix"), str),
    **dict.fromkeys(("command", "host", "job_id", "fingerprint", "report"), str),
    "format": int,
    "where": list,
    "outcome": list,
    "seconds_lost": float,
}


def labels(screen):
    return [line.split()[0] for line in screen.splitlines()[2:] if not line.startswith(" ")]


def test_a_hang_after_an_oom_tells_of_the_memory_once_and_leaves_the_rest_to_the_report():
    ring, failure = incidents.ring(), incidents.out_of_memory().snapshot.oom[0]
    incident = incidents.diagnosed(*ring.snapshot.processes, oom=(failure, replace(failure, in_use_bytes=1 << 33)))
    diagnosis = replace(incident.diagnosis, bystanders=(Bystander(10, "tuner", "only tunes"),))
    incident = replace(incident, diagnosis=diagnosis, outcome=ENDED)
    screen, page = text.short(incident), api.render(incident)

    assert labels(screen) == ["Cause", "Ring", "Where", "Memory", "Fix", "Done"]
    assert screen.count("MatMul") == 1
    assert all(words in page and words not in screen for words in ("largest free block", "only tunes"))


def test_a_job_that_died_of_an_oom_tells_of_it_once():
    assert text.short(incidents.out_of_memory()).count("MatMul") == 1


def test_whatever_is_long_the_screen_is_not_and_keeps_the_fix():
    incident, long = incidents.ring(), "many words " * 300
    [finding] = incident.diagnosis.findings
    finding = replace(finding, summary=long, remedy=long, culprits=finding.culprits * 50)
    diagnosis = replace(incident.diagnosis, findings=(finding,), ring=(long,) * 50, ranks=long)
    screen = text.short(replace(incident, diagnosis=diagnosis, outcome=(replace(ENDED[0], detail=long),)))

    assert len(screen.splitlines()) <= text.SCREEN
    assert {"Cause", "Where", "Fix", "Done"} <= set(labels(screen))


@pytest.mark.parametrize(
    "incident",
    [incidents.ranks(), incidents.out_of_memory(), api.load(incidents.SAVED), incidents.diagnosed(live=False)],
    ids=["ranks", "oom", "saved", "empty"],
)
def test_a_brief_is_small_and_always_has_the_same_keys(incident):
    brief = api.render(incident, "brief")

    assert {key: type(value) for key, value in json.loads(brief).items()} == KEYS
    assert len(brief) < 2000


def test_a_brief_has_the_place_the_outcome_and_the_path_and_no_secret():
    incident = replace(incidents.ring(command=("python", "train.py", "--token", "hunter2hunter2")), outcome=ENDED)
    brief = json.loads(api.render(incident, "brief", folder="out/a"))

    assert {(each["line"], each["function"]) for each in brief["where"]} == {(17, "step"), (8, "save")}
    assert (brief["outcome"][0]["what"], brief["seconds_lost"], brief["report"]) == ("ended", 75, "out/a/report.md")
    assert "hunter2" not in brief["command"]
