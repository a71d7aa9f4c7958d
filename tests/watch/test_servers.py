"""A server is judged by the work that it has in hand. Each stuck one has healthy twins, which get no report."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.frameworks import OFFLINE
from tests.support.jobs import HANGDOC, until
from tests.support.servers import FOLDER, STALL, WATCHED, Served, blamed, is_answered, line_of
from tests.support.watching import attach, environment_with, hangdoc, reports, status

HEAVY = pytest.mark.heavy
OTHER_FRAMEWORKS = ("fastapi", "flask", "waitress", "cheroot")
UPGRADE = (
    "GET /{} HTTP/1.1\r\nHost: here\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
ONE_MESSAGE = b"\x81\x81\0\0\0\0a"


@pytest.fixture
def served(jobs):
    with Served(jobs) as server:
        yield server


def python_for(framework):
    return environment_with("programs") if framework in OTHER_FRAMEWORKS else sys.executable


def program(name):
    return Path(environment_with("programs")).with_name(name)


def heavy(*rows):
    return [pytest.param(*row, marks=HEAVY) for row in rows]


def assert_ended_for(served, fault):
    assert status(served.job) == 124, served.job.output
    report = reports(served.jobs)[-1]
    assert line_of(fault) in blamed(report), served.job.output
    return report


def assert_left_alone(served):
    assert (served.job.poll(), reports(served.jobs)) == (None, []), served.job.output


@pytest.mark.parametrize(
    ("server", "fault"),
    [
        ("standard", "leak"),
        ("standard blocking_core", "deadlock"),
        *heavy(
            *((framework, fault) for framework in OTHER_FRAMEWORKS for fault in ("deadlock", "silent", "leak")),
            *(("fastapi blocking_core", fault) for fault in ("deadlock", "silent", "killed", "unschedulable")),
            ("fastapi spinning_core", "silent"),
            ("fastapi spinning_scheduler", "deadlock"),
        ),
    ],
)
def test_a_stuck_server_is_ended_although_it_answers_health_checks(served, server, fault):
    served.serve(*server.split(), python=python_for(server.split()[0])).probe()
    assert fault != "leak" or served.get("leak")
    for _ in range(3):
        served.send(fault)
    if fault == "unschedulable":
        served.probe("hello", 2)

    summary = assert_ended_for(served, fault)["findings"][0]["summary"]
    assert re.match(r"\d+ requests have waited for up to", summary)
    assert ("he engine (process" in summary) == (" " in server)


@pytest.mark.parametrize(
    ("server", "work"),
    [
        ("standard", "queued"),
        ("standard blocking_core", "tokens"),
        *heavy(
            *((framework, work) for framework in OTHER_FRAMEWORKS for work in ("queued", "asleep")),
            *(("fastapi blocking_core", work) for work in ("queued", "long", "asleep", "tokens")),
            ("fastapi spinning_core", "long"),
            ("fastapi spinning_core", "asleep"),
        ),
    ],
)
def test_a_long_request_or_a_long_queue_gets_no_report(served, server, work):
    served.serve(*server.split(), python=python_for(server.split()[0]))
    requests = [served.send(work), *(served.send("queued" if work == "queued" else "hello") for _ in range(11))]

    assert all(map(is_answered, requests))
    assert_left_alone(served)


@HEAVY
@pytest.mark.parametrize("work", ["long", "asleep"])
@pytest.mark.parametrize("engine", ["blocking_core", "spinning_core"])
def test_a_long_request_gets_no_report_once_the_resting_places_are_known(served, engine, work):
    served.environment["QUIET_SECONDS"] = "25"  # It takes several looks to find out that a thread spins.
    served.serve("fastapi", engine, python=python_for("fastapi"), options=(*WATCHED, "-v")).job.await_looks(4)
    requests = [served.send(work), *(served.send("hello") for _ in range(11))]

    assert all(map(is_answered, requests)) and "verdict: stalled" not in served.job.output, served.job.output
    assert_left_alone(served)


@pytest.mark.parametrize(
    "server",
    [
        "standard blocking_core",
        *heavy(*zip(OTHER_FRAMEWORKS, strict=True), ["fastapi spinning_core"], ["fastapi spinning_scheduler"]),
    ],
)
def test_long_polls_streams_keep_alives_and_slow_clients_get_no_report(served, server):
    served.serve(*server.split(), python=python_for(server.split()[0]), options=(*WATCHED, "-v"))
    waiting = [served.send("poll"), served.send("poll"), served.send("stream")]
    served.send("health", "GET /{} HTTP/1.1\r\nHost: here\r\n\r\n")
    upload = served.send("health", "POST /{} HTTP/1.0\r\nContent-Length: 2\r\n\r\na")
    if "fastapi" in server:
        websocket = served.send("socket", UPGRADE)
        assert b" 101 " in websocket.recv(4096)
        websocket.sendall(ONE_MESSAGE)
    served.job.await_looks(8)
    upload.sendall(b"b")

    assert served.get("tell") and all(map(is_answered, [*waiting, upload]))
    assert_left_alone(served)


@HEAVY
@pytest.mark.parametrize("framework", ["standard", "fastapi"])
def test_requests_that_wait_for_a_slow_start_get_no_report(served, framework):
    served.environment["SLOW_START"] = "1"
    served.start(python_for(framework), FOLDER / "serve.py", framework, "blocking_core")
    until(served.listens, "the server to listen")

    assert all(map(is_answered, [served.send("hello") for _ in range(3)]))
    assert_left_alone(served)


def test_an_engine_in_a_ring_ends_the_server_without_being_asked(served):
    served.serve("standard", "blocking_core", options=("--stall", STALL)).probe()
    served.send("deadlock")

    assert assert_ended_for(served, "deadlock")["rule"] == "server-ring"


def test_one_stuck_request_is_reported_and_the_server_goes_on_serving(served):
    served.serve("standard", options=(*WATCHED, "-v")).probe()
    served.send("silent")
    report = until(lambda: reports(served.jobs), "a report")[0]
    served.job.await_looks(4)

    assert (report["rule"], line_of("silent") in blamed(report), served.get("hello")) == ("side-request", True, True)


def test_a_stuck_server_is_started_again(served):
    served.serve("standard", "blocking_core", options=("--stall", STALL, "--restarts", 1))

    assert not is_answered(served.send("deadlock"))
    served.job.says("Restart 1 of 1")
    assert served.wait_until_it_answers().job.poll() is None


@HEAVY
@pytest.mark.parametrize(("prompt", "verdict"), [("silent", "stalled"), ("hello", "idle")])
def test_attach_tells_a_stuck_server_from_an_idle_one(served, jobs, prompt, verdict):
    server = jobs.start(python_for("fastapi"), FOLDER / "serve.py", "fastapi", "blocking_core", env=served.environment)
    served.wait_until_it_answers()
    for _ in range(3):
        served.send(prompt)
    served.get("health")

    assert attach(jobs, server.pid, "--stall", 2 * STALL)["verdict"] in (verdict, *["working"] * (verdict == "idle"))


def test_status_and_metrics_carry_the_requests_in_hand(served, jobs):
    server = jobs.start(sys.executable, FOLDER / "serve.py", "standard", env=served.environment)
    served.wait_until_it_answers()
    jobs.start(HANGDOC, "watch", "--stall", "2", "--metrics-file", "metrics", server.pid)
    served.send("poll"), served.send("poll")
    until(lambda: re.search(r" 2, up to [1-9]", hangdoc(jobs, "status").stdout), "two requests")
    metrics, lines = jobs.folder / "metrics", rf'requests{{pid="{server.pid}"}} 2\n(?s:.*)request_seconds{{.*}} [1-9]'

    assert until(lambda: metrics.exists() and re.search(lines, metrics.read_text()), "the metrics")


@pytest.mark.usefixtures("with_tensorflow")
@pytest.mark.parametrize("prompt", ["leak", "asleep"])
def test_a_grpc_server_is_judged_by_its_handlers(served, prompt):
    import grpc

    served.start(sys.executable, FOLDER / "serve.py", "grpc")
    channel = served.enter_context(grpc.insecure_channel(f"127.0.0.1:{served.port}"))
    stream = channel.unary_stream("/model/Watch")(b"", wait_for_ready=True)
    next(stream)
    calls = [channel.unary_unary("/model/Predict").future(prompt.encode()) for _ in range(3)]

    if prompt == "leak":
        assert_ended_for(served, "leak")
    else:
        assert [call.result() for call in calls] == [b"ok"] * 3
        assert_left_alone(served)


@HEAVY
@pytest.mark.parametrize("prompts", [["asleep", "asleep"], ["deadlock"], ["deadlock", "deadlock"]], ids=" ".join)
def test_a_stuck_worker_is_ended_alone_while_another_serves(served, prompts):
    words = ("--workers=2", "--timeout=0", f"--bind=127.0.0.1:{served.port}", "serve:wsgi")
    served.start(program("gunicorn"), *words, options=("--stall", STALL)).wait_until_it_answers()
    until(lambda: served.job.output.count("Booting worker") == 2, "both workers")
    requests = [served.send(prompt) for prompt in prompts]

    if prompts == ["deadlock"]:
        until(lambda: served.job.output.count("Booting worker") == 3, "a new worker")
        assert served.get("hello") and line_of("deadlock") in blamed(reports(served.jobs)[-1])
    elif "deadlock" in prompts:
        assert_ended_for(served, "deadlock")
    else:
        assert all(map(is_answered, requests))
        assert_left_alone(served)


@HEAVY
@pytest.mark.parametrize("prompt", ["silent", "asleep"])
@pytest.mark.parametrize(
    ("queue", "command"),
    [
        ("celery", "celery --app=tasks.celery_app worker --concurrency=2"),
        ("dramatiq", "dramatiq tasks --processes=1 --threads=2"),
        ("huey", "huey_consumer tasks.huey_app --workers=2"),
        ("rq", "rq worker"),
    ],
)
def test_a_worker_of_a_queue_is_judged_by_the_tasks_that_it_has_begun(served, jobs, queue, command, prompt):
    redis = Path(environment_with("redis")).with_name("redis-server")
    jobs.start(redis, "--bind", "127.0.0.1", "--port", served.port, "--save", "")
    until(served.listens, "Redis")
    served.environment |= {"RQ_REDIS_URL": f"redis://127.0.0.1:{served.port}", "C_FORCE_ROOT": "1"}
    sender = jobs.start(program("python"), FOLDER / "tasks.py", queue, prompt, prompt, env=served.environment)
    assert status(sender) == 0
    name, *words = command.split()
    served.start(program(name), *words)

    if prompt == "silent":
        assert_ended_for(served, "silent")
    else:
        served.job.says("finished asleep")
        assert_left_alone(served)


@HEAVY
@pytest.mark.parametrize("prompt", ["deadlock", "asleep"])
@pytest.mark.parametrize("framework", ["gradio", "ray"])
def test_gradio_and_ray_serve_are_judged_by_their_calls(served, jobs, framework, prompt):
    command = (environment_with("servers"), FOLDER / "apps.py", framework)
    environment = served.environment | {"RAY_USAGE_STATS_ENABLED": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
    watch = (HANGDOC, "run", "--grace", 1, "--stall", 5, "--kill-after", 10, "--")
    served.job = jobs.start(*OFFLINE, *watch, *command, env=environment).says("serving")
    inside = ("nsenter", "--target", served.job.pid, "--user", "--net", "--preserve-credentials")
    client = jobs.start(*inside, *command, prompt, prompt, env=environment)

    if prompt == "deadlock":
        assert_ended_for(served, "deadlock")
    else:
        assert status(client) == 0, client.output
        assert_left_alone(served)
