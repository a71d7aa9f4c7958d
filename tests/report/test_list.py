"""`hangdoc report --list` in each format, and where `hangdoc report` looks."""

import json
import os
import shutil

import pytest
from msgspec.structs import replace

from hangdoc import api
from hangdoc.cli.main import main
from hangdoc.formats import places
from hangdoc.model.environment import Environment
from hangdoc.model.outcome import Outcome
from tests.report import incidents
from tests.report.browser import chromium, opened

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def report(capsys, tmp_path, monkeypatch):
    """Run the command in the test's folder, and return what it printed on each stream."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(places, "SYSTEM_REPORTS", str(tmp_path / "system"))

    def run(*words, status=0):
        assert main(["report", *map(str, words)]) == status
        return capsys.readouterr()

    return run


def save(incident, out="hangdoc-reports", day=1, what="ended", lost=60.0, detail="", **environment):
    taken = f"2026-01-{day:02}T03:04:05+00:00"
    outcome = (Outcome("reported", taken), Outcome(what, taken, detail, lost))
    snapshot = replace(incident.snapshot, taken=taken)
    return api.save(replace(incident, snapshot=snapshot, outcome=outcome, environment=Environment(**environment)), out)


def a_night():
    save(incidents.ring(host="ash"), day=1, lost=600, job_id="4711")
    save(incidents.ring(pid=99, host="elm"), day=2, what="restarted", lost=1200)
    return save(incidents.ranks(), day=3, what="went on")


def test_the_list_says_what_ran_where_what_it_cost_and_what_was_done(report):
    a_night()
    _, *rows, _, total, costliest, _ = (" ".join(line.split()) for line in report("--list").out.splitlines())
    ring = incidents.ring().diagnosis.fingerprint

    assert " 1 min went on ash - " in rows[0] and " 20 min restarted elm - " in rows[1]
    assert rows[2].startswith(f"2026-01-01 03:04:05 deadlocked 10 min ended ash 4711 {ring} python train.py hangdoc-")
    assert total == "3 incidents, 31 min lost. By cause:"
    assert costliest.startswith(f"30 min 2 incidents {ring} Deadlock")


def test_json_has_the_same_by_fingerprint(report):
    newest = a_night()
    ranks, rings = json.loads(report("--list", "--format", "json").out)
    oldest = rings["incidents"][1]

    assert (ranks["incidents"][0]["path"], rings["seconds_lost"]) == (str(newest), 1800)
    assert (oldest["command"], oldest["host"], oldest["job_id"]) == (["python", "train.py"], "ash", "4711")
    assert [each["what"] for each in oldest["outcome"]] == ["reported", "ended"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("{", "damaged"), ("{}", "not a report"), ('{"format": 2, "verdict": "hung"}', "upgrade")],
)
def test_an_incident_that_cannot_be_read_is_named_and_the_others_are_listed(report, content, complaint):
    (a_night() / "report.json").write_text(content)
    listed = report("--list")

    assert "2 incidents, 30 min lost" in listed.out and complaint in listed.err


def test_incidents_without_a_fingerprint_are_totalled_by_their_title(report):
    for verdict in ("slow", "working", "slow"):
        save(replace(incidents.ring(), diagnosis=api.Diagnosis(verdict)))
    causes = json.loads(report("--list", "--format", "json").out)

    assert {each["title"]: each["seconds_lost"] for each in causes} == {"Slowdown": 120, "Not hung: working": 60}


def test_released_incidents_are_listed_as_they_were_saved(report):
    groups = json.loads(report("--list", "--format", "json", "--out", incidents.SAVED.parent).out)
    listed = {each["path"]: each for group in groups for each in group["incidents"]}

    for folder in incidents.SAVED.parent.iterdir():
        saved, entry = api.load(folder).diagnosis, listed[str(folder)]
        assert (entry["fingerprint"], entry["outcome"]) == (saved.fingerprint, [])
        assert entry["seconds_lost"] == pytest.approx(0 if saved.verdict == "idle" else saved.stalled_for, abs=0.1)
    assert report("--list", "--out", incidents.SAVED.parent).out.count("not recorded") == len(listed)


@pytest.mark.parametrize("format", ["text", "json", "html"])
def test_a_secret_that_was_saved_is_not_listed_unless_asked_for(report, format):
    save(incidents.ring(command=("python", "\x1b[2J\udcff.py", "--token", "hunter2hunter2")))
    listed = report("--list", "--format", format).out

    assert ("hunter2" in listed, "\x1b" in listed, "udcff.py" in listed) == (False, False, True)
    assert "hunter2" in report("--list", "--format", format, "--no-redact").out


def test_the_page_leaves_out_a_link_that_would_name_a_user(report):
    save(incidents.ring(), "scratch/kimberly", users=(("kimberly", "/home/kimberly"),))
    page = report("--list", "--format", "html", "--out", "scratch")

    assert ("kimberly" in page.out, "<a " in page.out, "links that would name" in page.err) == (False, False, True)
    os.chdir("scratch/kimberly")
    assert "<a " in report("--list", "--format", "html").out


def test_the_page_works_offline_leads_to_the_reports_and_keeps_text_as_text(report, tmp_path):
    a_night()
    hostile = incidents.ring(command=("python", MARKUP, "/home/kimberly/a.py"), host="birch")
    hostile = replace(hostile, diagnosis=replace(hostile.diagnosis, key_frames=(MARKUP,), fingerprint="hd0"))
    save(hostile, "hangdoc-reports/javascript:a #?%", day=4, what="failed a test", detail=MARKUP, job_id=MARKUP)
    (file := tmp_path / "incidents.html").write_text(report("--list", "--format", "html").out)

    with chromium() as browser:
        with opened(browser, file) as page:
            rows = page.locator("#incidents tbody tr")
            assert page.inner_text("h1") == "4 incidents, 32 min lost"
            assert page.locator("#causes tbody tr").first.inner_text().split()[:4] == ["30", "min", "2", "Deadlock"]
            assert (rows.first.inner_text().count(MARKUP), page.locator("img, script").count()) == (4, 0)
            # One host has one alias, in every row.
            assert rows.locator("td:nth-child(4)").all_inner_texts() == ["host1", "host2", "host3", "host2"]
            assert not any(name in page.content() for name in ("kimberly", "birch"))
        page = browser.new_page()
        page.goto(file.as_uri())
        page.locator("#incidents a").first.click()
        page.wait_for_url("**/report.html")
        assert f"Failed the test {MARKUP}." in page.inner_text("dd.done")


def test_report_looks_in_the_current_folder_first_and_says_where_it_looked(report, tmp_path):
    assert f"the current folder (with ./hangdoc-reports) or {tmp_path}/system" in report(status=1).err
    daemons = save(incidents.ranks(), tmp_path / "system", day=9)
    assert f"and {tmp_path}/system, and chose {daemons}" in report().err

    own = save(incidents.ring(), day=1)
    chosen = report()
    assert (chosen.out.startswith("# Deadlock"), "system" in chosen.err, f"chose {own}" in chosen.err) == (
        True,
        False,
        True,
    )
    assert "2 incidents" in report("--list").out
    assert "collective" in report(incidents.ranks().diagnosis.fingerprint).out


def test_the_current_folder_may_hold_the_incidents_or_be_one(report, tmp_path):
    folder = save(incidents.ring(), "elsewhere").absolute()
    shutil.copytree(incidents.SAVED, "elsewhere/another-programs")
    for place in (folder.parent, folder):
        os.chdir(place)
        assert json.loads(report("--format", "brief").out)["fingerprint"] == incidents.ring().diagnosis.fingerprint
        assert "1 incident, " in report("--list").out
