import json
import os
import stat

import pytest

from hangdoc import api
from hangdoc.report import page, store
from tests.report import incidents

NOBODY = (65534, 65534)


def test_an_incident_is_private_and_opens_as_it_was_saved(tmp_path):
    incident = incidents.ranks()
    first, second = api.save(incident, tmp_path), api.save(incident, tmp_path)
    assert sorted(tmp_path.iterdir()) == [first, second]
    assert api.load(first) == api.load(second / "report.md") == incident
    assert [stat.S_IMODE(path.stat().st_mode) for path in (first, *first.iterdir())] == [0o700, 0o600, 0o600, 0o600]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_hands_it_to_the_jobs_user(tmp_path):
    folder = store.save(incidents.ring(), tmp_path / "65534", NOBODY)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in (folder, *folder.iterdir())} == {NOBODY}


@pytest.mark.parametrize("below", ["", "deeper"])
def test_saving_for_another_follows_no_link_that_others_could_have_made(tmp_path, below):
    (target := tmp_path / "target").mkdir()
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o777)
    (shared / "reports").symlink_to(target)
    with pytest.raises(api.HangdocError, match="reports is a link"):
        store.save(incidents.ring(), shared / "reports" / below, (os.getuid(), os.getgid()))
    assert not list(target.iterdir())


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(api.HangdocError, match="No space left"):
        api.save(incidents.ring(), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_failing_renderer_does_not_cost_the_evidence(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "render", lambda _: 1 / 0)
    folder = api.save(incidents.ring(), tmp_path)
    assert "ZeroDivisionError" in (folder / "report.html").read_text()
    assert api.load(folder) == incidents.ring()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "damaged or cut off"),
        (lambda data: b"", "damaged or cut off"),
        (lambda data: data.replace(b'"format": 1', b'"format": 2'), "format 2.*upgrade hangdoc"),
        (lambda data: data.replace(b'"pid": 10', b'"pid": "x"'), r"not a report.*\.pid"),
        (lambda data: b"[]", "not a report"),
    ],
)
def test_a_bad_incident_gets_a_message_that_names_the_cause(tmp_path, damage, message):
    file = api.save(incidents.ring(), tmp_path) / "report.json"
    file.write_bytes(damage(file.read_bytes()))
    for read in (api.load, api.analyze):
        with pytest.raises(api.HangdocError, match=message):
            read(file.parent)


@pytest.mark.parametrize("folder", sorted(incidents.SAVED.parent.iterdir()), ids=lambda folder: folder.name)
def test_a_released_incident_is_given_the_verdict_that_it_was_saved_with(folder):
    saved, today = api.load(folder).diagnosis, api.analyze(folder).diagnosis

    assert (today.verdict, today.reason, today.fingerprint) == (saved.verdict, saved.reason, saved.fingerprint)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("folder", sorted(incidents.SAVED.parent.iterdir()), ids=lambda folder: folder.name)
def test_a_released_incident_opens_whole(folder):
    saved, again = json.loads((folder / "report.json").read_text()), json.loads(api.render(api.load(folder), "json"))

    assert [key for key in saved if not holds(again.get(key), saved[key])] == []
