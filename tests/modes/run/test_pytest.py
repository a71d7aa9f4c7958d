"""`hangdoc run -- pytest` fails the hung test, and no other."""

import json
import os
import re
import shutil
import signal
import sys
from xml.etree import ElementTree

import pytest

from hangdoc import api
from tests.support.jobs import HANGDOC, PATIENCE, PROGRAMS

SUITE = PROGRAMS / "suites/hangs.py"
SLOW_TESTS = [
    "test_slowly_sleeps",
    "test_slowly_waits_for_its_thread",
    "test_slowly_waits_for_its_child",
    "test_slowly_computes",
]
POLLING_PARENT = """
import concurrent.futures, subprocess, sys
status = concurrent.futures.ThreadPoolExecutor().submit(subprocess.call, sys.argv[1:], timeout=1000)
while not status.done():
    concurrent.futures.wait([status], timeout=0.1)
sys.exit(status.result())
"""


class Run:
    def __init__(self, jobs, tests, *arguments, options=(), launcher=(), variables=None, once_reported=None):
        self.folder = jobs.folder
        shutil.copy(SUITE, self.folder / "test_job.py")
        ids = [f"test_job.py::{test}" for test in tests]
        # The suite's own variables would tell the inner pytest that it is a worker.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--junitxml",
            "out/junit.xml",
            "--basetemp",
            "temp",
            *arguments,
            *ids,
        ]
        hangdoc = [HANGDOC, "run", "--stall", 1, "--grace", 1, *options, "--"]
        job = jobs.start(*hangdoc, *launcher, *command, env=inherited | (variables or {}))
        if once_reported:
            job.says("Report:")
            once_reported(self.incidents[0])
        self.status, self.output = job.wait(PATIENCE), job.output

    @property
    def outcomes(self):
        """Return each test's element of the JUnit file, which is None if it has passed."""
        cases = ElementTree.parse(self.folder / "out/junit.xml").iter("testcase")
        return {case.get("name"): next(iter(case), None) for case in cases}

    @property
    def failures(self):
        return {name: each.text for name, each in self.outcomes.items() if each is not None}

    @property
    def incidents(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("hangdoc-reports/*/report.json"))]

    @property
    def torn_down(self):
        return re.findall(r"torn down after (\S+)", (self.folder / "notes.txt").read_text())


def line(mark):
    lines = SUITE.read_text().splitlines()
    return f"test_job.py:{next(index for index, text in enumerate(lines, 1) if text.endswith(f'# here: {mark}'))} "


def test_hung_tests_fail_with_their_lines_and_the_suite_goes_on(jobs):
    marks = {
        "test_hangs_in_event_loop": "loop",
        "test_hangs_on_queue": "queue",
        "test_hangs_and_swallows_the_failure": "swallows",
        "test_hangs_again_in_clean_up": "again",
    }

    run = Run(jobs, ["test_first", *marks, "Case::test_hangs_in_unittest", "test_last"], options=["--record", "run.gz"])

    assert run.status == 1, run.output
    assert list(run.failures) == [*marks, "test_hangs_in_unittest"]
    for name, mark in (marks | {"test_hangs_in_unittest": "unittest"}).items():
        assert f"Where   {line(mark)}" in run.failures[name]
        assert re.search(rf"Test    In test_job.py::(Case::)?{name}\.", run.failures[name])
    assert run.outcomes["test_last"] is None
    assert run.torn_down == list(marks)
    assert run.failures["test_hangs_on_queue"].startswith("HUNG: take_batch() at test_job.py")
    assert run.output.count("batches.get()") == 1
    last_steps = [incident["outcome"][-1] for incident in run.incidents]
    assert [step["what"] for step in last_steps] == ["failed a test"] * 5
    assert last_steps[1]["detail"] == "test_job.py::test_hangs_on_queue"
    assert not any(link["task"] for link in run.incidents[1]["chain"]), "an earlier test's task is shown"
    decisions = api.analyze(jobs.folder / "run.gz").decisions
    assert sum(each.action == "fail test" for each in decisions) == 6
    assert not any(each.recorded for each in decisions)


@pytest.mark.parametrize("arguments", [(), ("-n", 2), ("--timeout", 100)])
def test_slow_tests_are_left_alone(jobs, arguments):
    run = Run(jobs, ["test_first", *SLOW_TESTS], *arguments)

    assert (run.status, run.failures, len(run.outcomes)) == (0, {}, 5), run.output
    assert run.incidents == []


def test_a_hung_subtest_fails_and_the_next_one_runs(jobs):
    run = Run(jobs, ["Case::test_hangs_in_its_second_subtest", "test_last"])

    assert (run.status, list(run.failures)) == (1, ["test_hangs_in_its_second_subtest"]), run.output
    assert line("subtest") in run.failures["test_hangs_in_its_second_subtest"]
    assert run.output.count("SUBFAILED") == 1
    assert (jobs.folder / "notes.txt").read_text().count("a subtest has passed") == 2


@pytest.mark.parametrize(("when", "place"), [("call", "In"), ("teardown", "In a hook of pytest's, after")])
def test_a_hang_in_a_plugins_report_ends_the_run_and_does_not_crash_pytest(jobs, when, place):
    source = f"""
        import queue

        def pytest_runtest_logreport(report):
            if report.when == "{when}" and report.nodeid.endswith("test_last"):
                queue.Queue().get()
    """
    jobs.script(source, "conftest.py")

    run = Run(jobs, ["test_first", "test_last"])

    assert run.status == 124, run.output
    assert "INTERNALERROR" not in run.output
    assert f"{place} test_job.py::test_last." in run.output and "conftest.py:" in run.output
    assert run.outcomes["test_first"] is None


def test_a_hang_in_a_forked_child_fails_its_test_and_only_the_childs_exit_is_remembered(jobs):
    source = """
        import multiprocessing, pytest, queue, sys, threading

        def test_command():
            with pytest.raises(SystemExit):
                sys.exit(2)

        def leave():
            threading.Thread(target=queue.Queue().get).start()
            sys.exit(3)

        def test_child():
            child = multiprocessing.get_context("fork").Process(target=leave, daemon=True)
            child.start()
            child.join()
    """

    run = Run(jobs, [], jobs.script(source, "test_exits.py").name, "--timeout", 1000)

    assert (run.status, list(run.failures)) == (1, ["test_child"]), run.output
    history = api.load(min(jobs.folder.glob("hangdoc-reports/*/report.json")).parent).snapshot.history
    assert [event.status for event in history if event.kind == "exit"] == [3]


def test_a_hang_in_a_fixture_is_an_error_that_names_it(jobs):
    run = Run(jobs, ["test_hangs_in_fixture", "test_hangs_in_teardown", "test_last"])

    assert run.status == 1, run.output
    assert [each.tag for each in run.outcomes.values() if each is not None] == ["error", "error"]
    setup, teardown = run.failures.values()
    assert "In the set-up of test_job.py::test_hangs_in_fixture, in the fixture connection." in setup
    assert "In the teardown of test_job.py::test_hangs_in_teardown, in the fixture closer." in teardown
    assert line("fixture") in setup and line("teardown") in teardown
    assert run.torn_down == ["test_hangs_in_fixture", "test_hangs_in_teardown"]


def test_a_hang_in_collection_is_an_error_of_that_file(jobs):
    jobs.script("import queue\nSETTINGS = queue.Queue().get()", "test_imports.py")

    run = Run(jobs, ["test_last"], "test_imports.py", "--continue-on-collection-errors")

    assert run.status == 1, run.output
    assert "In the collection of test_imports.py." in run.failures["test_imports"]
    assert run.outcomes["test_last"] is None


def test_a_hang_in_conftest_ends_the_run(jobs):
    jobs.script("import queue\nqueue.Queue().get()", "conftest.py")

    run = Run(jobs, ["test_last"])

    assert run.status == 124
    assert "While pytest was starting" in run.output and "conftest.py:2" in run.output


def test_a_hang_at_exit_names_the_test_that_started_the_thread(jobs):
    run = Run(jobs, ["test_leaves_a_thread", "test_last"])

    assert (run.status, run.failures) == (124, {}), run.output
    assert "At exit, after the last test. test_job.py::test_leaves_a_thread started prefetcher" in run.output


def test_a_failed_tests_deadlock_is_not_blamed_on_the_next_and_the_status_stays_pytests(jobs):
    run = Run(jobs, ["test_hangs_on_threads", "test_slowly_sleeps", "test_hangs_on_queue"])

    assert run.status == 1, run.output
    assert list(run.failures) == ["test_hangs_on_threads", "test_hangs_on_queue"]
    assert line("threads") in run.failures["test_hangs_on_threads"]
    assert "transfer" not in run.failures["test_hangs_on_queue"]
    assert [each["stage"]["phase"] for each in run.incidents] == ["call", "call", "exit"]
    assert "Exit status 1." in run.output


def test_without_xdist_a_test_that_cannot_be_woken_ends_the_job_and_the_results_are_kept(jobs):
    run = Run(jobs, ["test_first", "test_fails_by_itself", "test_hangs_in_c", "test_last"])

    assert run.status == 124
    assert list(run.outcomes) == ["test_first", "test_fails_by_itself", "test_hangs_in_c"]
    assert "assert 'left' == 'right'" in run.outcomes["test_fails_by_itself"].get("message")
    assert line("c") in run.failures["test_hangs_in_c"]
    assert "Tests so far: 1 passed, 2 failed." in run.output
    assert "FAILED test_job.py::test_fails_by_itself - AssertionError: assert 'left' == 'right'" in run.output
    assert run.output.count("libc.pthread_mutex_lock(mutex)") == 1


@pytest.mark.parametrize("distribution", ["load", "loadfile"])
def test_under_xdist_a_worker_that_cannot_be_woken_is_replaced(jobs, distribution):
    tests = ["test_first", "test_hangs_on_queue", "test_hangs_in_c", "test_slowly_sleeps", "test_last"]

    run = Run(jobs, tests, "-n", 2, "--dist", distribution)

    assert run.status == 1, run.output
    assert set(run.outcomes) == set(tests)
    assert set(run.failures) == {"test_hangs_on_queue", "test_hangs_in_c"}
    assert line("queue") in run.failures["test_hangs_on_queue"] and line("c") in run.failures["test_hangs_in_c"]
    assert "replacing crashed worker" in run.output
    assert sorted([step["what"] for step in each["outcome"]] for each in run.incidents) == [
        ["reported", "ended", "failed a test"],
        ["reported", "failed a test"],
    ]


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_far_limit_of_pytest_timeout_is_not_awaited(jobs, method):
    run = Run(jobs, ["test_hangs_on_queue", "test_last"], "--timeout", 1000, "--timeout-method", method)

    assert (run.status, list(run.failures)) == (1, ["test_hangs_on_queue"]), run.output
    assert line("queue") in run.failures["test_hangs_on_queue"]


@pytest.mark.parametrize("name", ["SIGALRM", "SIGURG"])
def test_a_tests_own_handler_may_wake_it_while_it_takes_the_place_of_a_plugins(jobs, name):
    def send(incident):
        assert incident["verdict"] == "stalled"
        os.kill(incident["stage"]["pid"], signal.Signals[name])

    hung = "test_hangs_after_the_handlers_are_put_back"
    run = Run(jobs, [f"test_waits_for_a_signal[{name}]", hung], "--timeout", 1000, once_reported=send)

    assert (run.status, list(run.failures)) == (1, [hung]), run.output


def test_a_test_that_may_yet_be_woken_is_reported_and_fails_only_by_kill_after(jobs):
    run = Run(jobs, ["test_hangs_beside_a_server", "test_last"], options=["--kill-after", 12])

    assert (run.status, list(run.failures)) == (1, ["test_hangs_beside_a_server"]), run.output
    (incident,) = run.incidents
    assert incident["verdict"] == "stalled"
    assert incident["outcome"][-1]["seconds_lost"] >= 12


def test_no_kill_fails_no_test_and_pytest_timeout_still_does(jobs):
    def let_the_limit_pass(incident):
        os.kill(incident["stage"]["pid"], signal.SIGALRM)

    run = Run(jobs, ["test_hangs_on_queue"], "--timeout", 1000, options=["--no-kill"], once_reported=let_the_limit_pass)

    assert "from pytest-timeout" in run.failures["test_hangs_on_queue"]
    assert "In test_job.py::test_hangs_on_queue." in run.output


def test_below_a_parent_that_polls_the_hung_test_fails_and_the_slow_one_passes(jobs):
    parent = jobs.script(POLLING_PARENT)

    run = Run(jobs, ["test_hangs_on_queue", "test_slowly_waits_for_its_thread"], launcher=[sys.executable, parent])

    assert (run.status, list(run.failures)) == (1, ["test_hangs_on_queue"]), run.output


def test_github_gets_an_annotation_and_a_summary_and_no_command_from_the_job(jobs):
    source = """
        import queue

        def test_it():
            "text"[
            ::queue.Queue().get()]  # ::planted ##[error]planted <img src=x>
    """
    (jobs.folder / "a,b").mkdir()
    jobs.script(source, "a,b/test_hostile.py")
    summary = jobs.folder / "summary.md"
    summary.write_text("Earlier text\n")
    variables = {
        "CI": "true",
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_WORKSPACE": str(jobs.folder),
    }

    run = Run(jobs, [], "a,b/test_hostile.py", variables=variables)

    commands = [text for text in run.output.splitlines() if text.lstrip().startswith("::") or "##[" in text]
    assert "planted" in run.output
    assert len(commands) == 1
    assert commands[0].startswith("::error file=a%2Cb/test_hostile.py,line=6,title=hangdoc%3A hung::")
    assert "%0ATest: In a,b/test_hostile.py::test_it." in commands[0]
    assert summary.read_text().startswith("Earlier text\n\n# ") and "test_hostile.py:6" in summary.read_text()
    assert "<img" not in re.sub(r"(?s)(`+).+?\1", "", summary.read_text())


def test_a_stray_signal_and_a_session_inside_a_test_change_nothing(jobs):
    source = """
        import os, queue, signal
        pytest_plugins = ["pytester"]

        def test_is_signalled():
            os.kill(os.getpid(), signal.SIGURG)

        def test_runs_pytest_and_hangs(pytester):
            pytester.makepyfile("def test_inner(): pass")
            pytester.runpytest_inprocess().assert_outcomes(passed=1)
            queue.Queue().get()
    """

    run = Run(jobs, [], jobs.script(source, "test_outer.py").name)

    assert (run.status, list(run.failures)) == (1, ["test_runs_pytest_and_hangs"]), run.output
    assert "In test_outer.py::test_runs_pytest_and_hangs." in run.output


def test_without_the_plugin_the_whole_run_is_ended(jobs):
    run = Run(jobs, ["test_hangs_on_queue", "test_last"], "-p", "no:_hangdoc_pytest")

    assert run.status == 124
    assert line("queue") in run.output
