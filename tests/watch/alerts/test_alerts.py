"""`--notify` and `--on-incident`, against a webhook of the test's own."""

import gzip
import os
import socket
import sys
import time

import pytest

from hangdoc.watch.alerts.alerts import TIME_TO_ANSWER, Alerts
from hangdoc.watch.settings import Settings
from tests.report import incidents
from tests.support.jobs import HANGDOC, until
from tests.support.watching import POLLS, STARVED, hangdoc, outcomes, reports, run, run_python, status
from tests.support.webhook import SECRET, webhook

CONTAINER = ("unshare", "-rpf", "--mount-proc")
HOSTILE = """
import queue, threading
def feed():
    raise ValueError("no")
threading.Thread(target=feed, name="<!channel> @all [a](https://evil.example) *b* _c_").start()
queue.Queue().get()
"""
TWO_RANKS = """
import os, socket, time
with socket.socket() as own:
    if os.environ["RANK"] == "0":
        own.bind(("127.0.0.1", int(os.environ["MASTER_PORT"])))
        own.listen()
        own = own.accept()[0]
    while os.environ["RANK"] == "1" and own.connect_ex(("127.0.0.1", int(os.environ["MASTER_PORT"]))):
        time.sleep(0.1)
    own.recv(1)
"""


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


def test_a_message_has_the_verdict_the_cause_the_fix_what_was_done_and_the_path(jobs, hook):
    assert status(run_python(jobs, STARVED, "--stall", "2", "--notify", hook.url)) == 124
    [message] = until(lambda: hook.messages, "a message")

    lines = dict(line.split(" ", 1) for line in message.splitlines())
    assert list(lines) == ["HUNG", "Cause:", "Where:", "Fix:", "Done:", "Report:"]
    assert lines["Done:"] == "Ended 1 process. Exit status 124."
    assert os.path.isfile(os.path.expanduser(lines["Report:"].strip("`")))


@pytest.mark.parametrize(("kill_after", "done"), [("6", "Ended 1 process"), ("1h", "It has not been ended")])
def test_one_stall_gives_one_message(jobs, hook, kill_after, done):
    job = run_python(jobs, POLLS, "--stall", "2", "--kill-after", kill_after, "--notify", hook.url)
    until(lambda: hook.messages, "a message")
    (jobs.folder / "done").touch()
    status(job)

    assert [f"Done: {done}" in message for message in hook.messages] == [True]


def test_ranks_on_many_machines_give_one_message(jobs, hook):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "10.77.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    options = ("--stall", "2", "--kill-after", "4", "--notify", hook.url, "--", sys.executable, jobs.script(TWO_RANKS))
    ranks = [run(jobs, *options, env=os.environ | shared | {"RANK": rank}) for rank in "01"]

    assert [status(rank) for rank in ranks] == [124, 124]
    assert len(until(lambda: hook.messages, "a message")) == 1
    assert [each[-1] for each in outcomes(jobs)] == ["ended"]


def test_the_jobs_text_stays_text_and_its_secrets_stay_out(jobs, hook):
    command = ("--", sys.executable, jobs.script(HOSTILE), "--token=hunter2hunter2")
    status(run(jobs, "--stall", "2", "--notify", hook.url, *command))
    [message] = until(lambda: hook.messages, "a message")

    assert "`<!channel>` `@all` `[a](https[:]//host2)` `*b*` `_c_`" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("first", [(), ("sh", "-c", '"$@"; exit $?', "sh")], ids=["hangdoc", "a shell"])
def test_a_slow_message_leaves_before_its_container_ends(jobs, first):
    with webhook(gate=lambda: time.sleep(TIME_TO_ANSWER + 1.5)) as slow:
        words = ("run", "--stall", "1", "--notify", f"{slow.url}?rto=50", "--", sys.executable, jobs.script(STARVED))

        assert (status(jobs.start(*CONTAINER, *first, HANGDOC, *words)), len(slow.messages)) == (124, 1)


def test_so_does_one_about_a_job_that_recovers_and_ends_well(jobs):
    def let_the_job_finish():
        (jobs.folder / "done").touch()
        time.sleep(TIME_TO_ANSWER)

    with webhook(gate=let_the_job_finish) as slow:
        words = ("run", "--stall", "1", "--notify", f"{slow.url}?rto=50", "--", sys.executable, jobs.script(POLLS))

        assert (status(jobs.start(*CONTAINER, HANGDOC, *words)), len(slow.messages)) == (0, 1)


def test_the_url_is_in_no_report_log_or_recording(jobs, hook):
    inner = (HANGDOC, "run", "--no-kill", "--stall", "1h", "--notify", hook.url, "--", "true")
    script = jobs.script("import os; print(os.environ)\n" + STARVED)
    options = ("-vv", "--no-redact", "--stall", "2", "--record", "looks", "--", sys.executable, script, *inner)
    job = run(jobs, *options, env=os.environ | {"HANGDOC_NOTIFY": hook.url})

    assert (status(job), len(until(lambda: hook.messages, "a message"))) == (124, 1)
    saved = [path.read_text() for path in jobs.folder.glob("hangdoc-reports/*/*")]
    recording = gzip.decompress((jobs.folder / "looks").read_bytes()).decode()
    assert [text for text in (job.output, recording, *saved) if SECRET in text] == []


@pytest.mark.parametrize("listens", [False, True])
def test_a_dead_endpoint_is_reported_once_and_the_others_still_hear(jobs, hook, listens):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        url = f"json://127.0.0.1:{dead.getsockname()[1]}/{SECRET}?rto=3"
        job = run_python(jobs, STARVED, "--stall", "2", "--notify", url, "--notify", hook.url)

        assert status(job) == 124
    assert (job.output.count("--notify URL 1 (json://…) "), SECRET in job.output) == (1, False), job.output
    assert until(lambda: hook.messages, "a message")


def test_the_wait_for_a_silent_endpoint_has_a_deadline(monkeypatch):
    monkeypatch.setattr("hangdoc.watch.alerts.alerts.TIME_TO_LEAVE", TIME_TO_ANSWER)
    complaints = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        alerts = Alerts(Settings(notify=(f"json://127.0.0.1:{silent.getsockname()[1]}?rto=50",)), complaints.append)
        alerts.note(incidents.ring(), None, ends=True)
        alerts.close()

        assert complaints == ["--notify URL 1 (json://…) has not answered"]


@pytest.mark.parametrize(
    ("scheme", "advice"),
    [("nosuch", "not one that Apprise can use"), ("https", "write jsons:// in"), ("http", "write json:// in")],
)
def test_a_url_that_apprise_cannot_use_fails_at_the_start(jobs, scheme, advice):
    done = hangdoc(jobs, "run", "--notify", f"{scheme}://127.0.0.1/{SECRET}", "--", "touch", "started")

    assert (done.returncode, advice in done.stderr, SECRET in done.stderr) == (125, True, False)
    assert not (jobs.folder / "started").exists()


def test_without_apprise_the_option_says_how_to_install_it(jobs):
    jobs.script("import sys; sys.modules['apprise'] = None", "sitecustomize.py")
    done = hangdoc(jobs, "run", "--notify", "json://127.0.0.1", "--", "true", env=os.environ | {"PYTHONPATH": "."})

    assert (done.returncode, "pip install apprise" in done.stderr) == (125, True)


def test_doctor_sends_a_trial_message(jobs, hook):
    done = hangdoc(jobs, "doctor", "--notify", hook.url)

    assert ("ok    messages" in done.stdout, hook.messages) == (True, ["hangdoc can reach you here."])


def test_the_daemon_sends_messages_too(jobs, hook):
    job = jobs.python(STARVED).says("ready")

    assert status(jobs.start(HANGDOC, "watch", "--stall", "2", "--notify", hook.url, job.pid)) == 0
    assert "Done: Ended 1 process." in until(lambda: hook.messages, "a message")[0]


def test_run_waits_for_its_on_incident_command(jobs):
    job = run_python(jobs, STARVED, "--stall", "2", "--on-incident", 'sleep 2; cp "$HANGDOC_REPORT" "$HANGDOC_VERDICT"')

    assert status(job) == 124
    assert reports(jobs)[0]["fingerprint"] in (jobs.folder / "hung").read_text()
