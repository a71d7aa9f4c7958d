"""Real jobs with something live beside their wait: a bystander's job is ended, and a waker's is spared."""

import os
import signal

import pytest

from tests.support.jobs import HANGDOC
from tests.support.pythons import VERSIONS, python
from tests.support.watching import attach, hangdoc, reports, run, run_python, status, whole_text

HEARTBEAT = """
import os, queue, threading, time
batches, other = queue.Queue(), queue.Queue()
def beat():
    while not os.path.exists("done"):
        print("alive", flush=True)
        time.sleep(0.2)
    {}.put(1)
def produce():
    batches.put(1 / 0)
for target in (beat, produce):
    threading.Thread(target=target, daemon=True).start()
batches.get()
"""
SERVICE = """
import socketserver, threading
server = socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
"""
ENTRY = """
format: 1
library: beacon
bystanders:
  - id: beacon-pulse
    idle: waits to send a pulse
    wakes: its library
    at: '/beacon/__init__\\.py:pulse$'
    wait: [sleep]
    example: {frames: [beacon/__init__.py:pulse], wait: sleep}
    counter_example: {frames: [beacon/__init__.py:pulse], wait: running}
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_a_heartbeat_hides_no_hang_on_any_python(jobs, version):
    job = run(jobs, "--stall", "1", "--", python(version), jobs.script(HEARTBEAT.format("other")))

    assert status(job) == 124, job.output
    assert [each["reason"] for each in reports(jobs)[-1]["bystanders"]] == ["cannot reach what the job waits for"]
    assert "Beside  Thread-1" in whole_text(jobs)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_heartbeat_that_can_wake_the_job_spares_it_on_any_python(jobs, version):
    job = run(jobs, "--stall", "1", "--", python(version), jobs.script(HEARTBEAT.format("batches"))).says("Report:")
    (jobs.folder / "done").touch()

    assert status(job) == 0, job.output
    assert [(report["verdict"], report["bystanders"]) for report in reports(jobs)] == [("stalled", [])]


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        ("threading.Event().wait()", "idle"),
        ("def rest(event):\n    event.wait()\nrest(threading.Event())", "idle"),
        ("import signal\nsignal.pause()", "idle"),
        ("import concurrent.futures\nconcurrent.futures.Future().result()", "idle"),
        ("import asyncio\nasync def main():\n    await asyncio.Future()\nasyncio.run(main())", "idle"),
        ("import asyncio\nasync def main():\n    await asyncio.Event().wait()\nasyncio.run(main())", "idle"),
        ("import asyncio\nasync def main():\n    await asyncio.Queue().get()\nasyncio.run(main())", "stalled"),
        ("import queue\nqueue.Queue().get()", "stalled"),
    ],
)
def test_a_service_may_park_its_main_thread(jobs, wait, expected):
    job = jobs.python(SERVICE + wait).says("ready")

    assert attach(jobs, job.pid, "--stall", "2")["verdict"] == expected


@pytest.mark.parametrize(("action", "expected"), [("stop.set()", "waker"), ("noted.append(1)", "no-fault")])
def test_a_handler_for_ctrl_c_is_read_like_any_other(jobs, action, expected):
    source = "import signal, threading\nstop, noted = threading.Event(), []\n"
    source += f"signal.signal({signal.SIGINT}, lambda *_: {action})\nprint('ready', flush=True)\nstop.wait()"
    job = jobs.python(source).says("ready")

    assert attach(jobs, job.pid, "--stall", "1")["rule"] == expected


def test_a_worker_that_has_yet_to_fetch_its_socket_spares_the_job(jobs):
    source = """
        import multiprocessing, os, socket, time
        def answer(connection):
            connection.sendall(b"x")
        def rest():
            while not os.path.exists("done"):
                time.sleep(0.2)
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1, rest) as pool:
                near, far = socket.socketpair()
                pool.apply_async(answer, (far,))
                near.recv(1)
    """
    job = run_python(jobs, source, "--stall", "1").says("Report:")
    (jobs.folder / "done").touch()

    assert status(job) == 0, job.output


def test_reach_is_read_once_for_a_long_wait_of_a_healthy_job(jobs):
    source = """
        import os, queue, threading
        def work():
            while not os.path.exists("done"):
                sum(range(100_000))
            results.put(1)
        results = queue.Queue()
        threading.Thread(target=work).start()
        results.get()
    """
    job = run_python(jobs, source, "--stall", "1", "-vv").says("reading reach")
    job.await_looks(5, "working")
    (jobs.folder / "done").touch()

    assert (status(job), job.output.count("reading reach"), reports(jobs)) == (0, 1, [])


def test_a_user_can_list_a_library_whose_reach_is_unknown(jobs):
    (jobs.folder / "site-packages/beacon").mkdir(parents=True)
    beacon = "import threading, time\ndef pulse(job):\n    while True:\n        time.sleep(0.2)\n"
    jobs.script(beacon, "site-packages/beacon/__init__.py")
    source = "import queue, sys, threading\nsys.path.append('site-packages')\nimport beacon\nbatches = queue.Queue()\n"
    source += "threading.Thread(target=beacon.pulse, args=(sys.modules,), daemon=True).start()\n"
    source += "print('ready', flush=True)\nbatches.get()"
    job = jobs.python(source).says("ready")
    listed = attach(jobs, job.pid, "--stall", "1", "--signatures", jobs.script(ENTRY, "beacon.yaml"))

    assert attach(jobs, job.pid, "--stall", "1")["verdict"] == "stalled"
    assert (listed["verdict"], listed["bystanders"][0]["reason"]) == ("hung", "is beacon's, and waits to send a pulse")
    assert hangdoc(jobs, "signatures", "check", "beacon.yaml").stdout.endswith("1 bystander checked, 0 faulty\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wait: running", "wait: sleep", ":11: bystanders[0].counter_example: the entry covers its counter-example"),
        (
            "[beacon/__init__.py:pulse], wait: sleep",
            "[./beacon/__init__.py:pulse], wait: sleep",
            ":10: bystanders[0].example",
        ),
        ("library: beacon", "library: other", ":10: bystanders[0].example: the entry does not cover its own example"),
        ("    counter_example", "    #", ":5: bystanders[0].counter_example: is missing"),
        ("    at: ", "    calls: ", ":5: bystanders[0]: an entry needs one of `at`"),
        ("pulse$", "pulse(", ":8: bystanders[0].at: not a valid regular expression"),
        ("its library", "nobody", ":7: bystanders[0].wakes"),
    ],
)
def test_a_faulty_entry_is_refused_before_the_job_starts(jobs, old, new, message):
    path = jobs.script(ENTRY.replace(old, new), "beacon.yaml")
    job = jobs.start(HANGDOC, "run", "--signatures", path, "--", "touch", "started")

    assert status(job) != 0
    assert f"{path}{message}" in job.output
    assert not (jobs.folder / "started").exists()


@pytest.mark.parametrize(("action", "expected"), [("os.kill(child_pid, 9)", "waker"), ("None", "no-fault")])
def test_a_handler_that_can_end_the_awaited_child_is_its_waker(jobs, action, expected):
    source = f"""
        import os, signal, subprocess
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        child_pid = child.pid
        signal.signal(signal.SIGUSR2, lambda *_: {action})
        open("pid", "w").write(str(os.getpid()))
        child.wait()
    """
    job = run_python(jobs, source, "--stall", "1").says("Report:")
    os.kill(int((jobs.folder / "pid").read_text()), signal.SIGUSR2)

    assert reports(jobs)[-1]["rule"] == expected, job.output
    assert expected == "no-fault" or status(job) == 0, job.output


def test_a_busy_bystander_does_not_hide_a_stall_from_a_parent_that_reads_the_output(jobs):
    child = """
        import os, threading, time
        def summarise():
            while True:
                sum(range(2_000_000))
                time.sleep(0.2)
        threading.Thread(target=summarise, daemon=True).start()
        os.mkfifo("commands")
        os.read(os.open("commands", os.O_RDWR), 1)
    """
    parent = f"import subprocess, sys\nsubprocess.run([sys.executable, '{jobs.script(child, 'child.py')}'], stdout=-1)"
    job = run_python(jobs, parent, "--stall", "1").says("Report:")
    (jobs.folder / "commands").write_text("x")

    assert (status(job), {report["verdict"] for report in reports(jobs)}) == (0, {"stalled"}), job.output


@pytest.mark.parametrize(("value", "expected"), [("write_end", "waker"), ("None", "no-fault")])
def test_a_descriptor_that_the_job_keeps_on_a_librarys_object_is_reached(jobs, value, expected):
    source = f"""
        import os, queue, threading, time
        mailbox = queue.Queue()
        def deliver():
            while not os.path.exists("done"):
                time.sleep(0.2)
            os.write(mailbox.pending, b"x")
        def main():
            read_end, write_end = os.pipe()
            mailbox.pending = {value}
            threading.Thread(target=deliver).start()
            os.read(read_end, 1)
        main()
    """
    run_python(jobs, source, "--stall", "1").says("Report:")

    assert reports(jobs)[0]["rule"] == expected
