import json
import re
import shutil
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml

from hangdoc.cli.main import build_parser
from hangdoc.cli.watch import read_configuration
from hangdoc.model.errors import HangdocError
from hangdoc.modes.daemon.container_log import log_of
from tests.support.jobs import HANGDOC, ROOT
from tests.support.pythons import require
from tests.support.watching import hangdoc

EXAMPLES = ROOT / "examples"
ID, OTHER_ID = "ab" * 32, "cd" * 32


def configured(path, *flags):
    return read_configuration(build_parser("watch").parse_args(["watch", "--config", str(path), *flags]))


def test_flags_beat_variables_which_beat_the_file(jobs, monkeypatch):
    path = jobs.script("stall: 5m\ngrace: 1\nkill_after: 1h\nkill: yes\nexclude: [a, b]\nuser: root\n", "config.yaml")
    monkeypatch.setenv("HANGDOC_GRACE", "2")
    monkeypatch.setenv("HANGDOC_KILL_AFTER", "2h")
    monkeypatch.setenv("HANGDOC_KILL", "0")
    configuration = configured(path, "--kill-after", "3h")

    settings = configuration.settings
    assert (settings.stall, settings.kill_after, settings.grace) == (300, 3 * 3600, 2)
    assert (configuration.selection.exclude, configuration.selection.user) == (("a", "b"), (0,))
    assert settings.only_after_oom


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stall: 5m\nstal: 3\n", ":2: stal: no such option; did you mean stall?"),
        ("\n\nkeep: 0\n", ":3: keep: '0' is not a whole number of 1 or more"),
        ("kill: perhaps\n", ":1: kill: 'perhaps' is neither true nor false"),
        ("stall: [1, 2]\n", ":1: stall: needs one value"),
        ("framework: [mxnet]\n", ":1: framework: 'mxnet' is none of tensorflow, pytorch, jax"),
        ("user: nobody-at-all\n", ":1: user: there is no user"),
        ("match: '('\n", ":1: match: not a valid regular expression"),
        ("stall: 1\nstall: 2\n", ":2: stall: is given twice"),
        ("format: 2\n", ":1: format: this hangdoc reads format 1, not 2"),
        ("format: '1'\nkeep: 0\n", ":2: keep"),
        ("- stall\n", ":1: the configuration is a mapping"),
        ("stall: 1\n  grace: 2\n", ":2: not valid YAML"),
    ],
)
def test_a_fault_names_its_file_and_line(jobs, text, message):
    path = jobs.script(text, "config.yaml")

    with pytest.raises(HangdocError, match=re.escape(f"{path}{message}")):
        configured(path)


@pytest.mark.parametrize(
    ("text", "hint"), [("```\nstall: 1\n```\n", "Markdown fence"), ("stall:\xa01\ngrace: 2\n", "no-break spaces")]
)
def test_a_slip_in_pasting_is_named(jobs, text, hint):
    with pytest.raises(HangdocError, match=hint):
        configured(jobs.script(text, "config.yaml"))


def test_a_fault_stops_the_start(jobs, monkeypatch):
    monkeypatch.setenv("HANGDOC_STALL", "never")
    done = hangdoc(jobs, "watch", jobs.start("sleep", "600").pid)

    assert (done.returncode, done.stderr.partition(" is not")[0]) == (1, "hangdoc: HANGDOC_STALL: 'never'")


def test_a_file_of_format_1_still_opens():
    configuration = configured(ROOT / "tests/fixtures/config-format-1.yaml")

    assert (configuration.settings.stall, configuration.keep, configuration.settings.redact) == (300, 50, False)
    assert configuration.selection.framework == ("tensorflow", "pytorch")


@pytest.mark.parametrize(
    ("cgroup", "found"),
    [
        (f"0::/system.slice/docker-{ID}.scope", True),
        (f"9:memory:/kubepods/burstable/pod1/{ID}", True),
        (f"0::/user.slice/user-1000.slice/user@1000.service/{ID}", False),
        (f"0::/docker/{OTHER_ID}/{ID}", False),
        ("0::/init.scope", False),
    ],
)
def test_a_containers_log_is_found_by_a_cgroup_that_the_job_cannot_have_named(tmp_path, cgroup, found):
    log = tmp_path / f"trainer_default_main-{ID}.log"
    log.touch()

    assert log_of(cgroup, (f"{tmp_path}/*-{{}}.log",)) == (str(log) if found else None)


class TestExamples:
    def test_the_configuration(self):
        assert configured(EXAMPLES / "config.yaml").settings.out == "/var/lib/hangdoc"

    def test_the_systemd_unit(self, tmp_path):
        text = (EXAMPLES / "hangdoc.service").read_text()
        (tmp_path / "hangdoc.service").write_text(text.replace("/usr/local/bin/hangdoc", HANGDOC))
        command = [require(shutil.which("systemd-analyze"), "systemd-analyze"), "verify", tmp_path / "hangdoc.service"]
        done = subprocess.run(command, capture_output=True, text=True)

        assert (done.returncode, [line for line in done.stderr.splitlines() if "hangdoc" in line]) == (0, [])

    def test_the_kubernetes_manifests(self):
        manifests = list(yaml.safe_load_all((EXAMPLES / "kubernetes.yaml").read_text()))
        manifests.append(yaml.safe_load((EXAMPLES / "deployment.yaml").read_text()))
        for manifest in manifests:
            kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)
            command = manifest["spec"]["template"]["spec"]["containers"][0]["command"]
            assert build_parser().parse_args(command[1:]).subcommand in ("run", "watch")
        assert [manifest["kind"] for manifest in manifests] == ["Job", "DaemonSet", "Deployment"]

    def test_the_kubernetes_job_meets_an_eviction_before_it_judges_the_exit_code(self):
        job, _ = yaml.safe_load_all((EXAMPLES / "kubernetes.yaml").read_text())
        first = job["spec"]["podFailurePolicy"]["rules"][0]

        assert (first["action"], first["onPodConditions"][0]["type"]) == ("Ignore", "DisruptionTarget")

    def test_the_dockerfiles_entry_point(self, jobs):
        [entry] = re.findall(r"^ENTRYPOINT (.*)", (EXAMPLES / "Dockerfile").read_text(), re.MULTILINE)
        program, *words = json.loads(entry)

        assert (program, hangdoc(jobs, *words, sys.executable, "-c", "print(7)").stdout) == ("hangdoc", "7\n")
