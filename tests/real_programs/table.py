"""The programs, and how each is driven. The files that they are given are in `inputs`."""

import json
import shlex
import subprocess
import sys
import xmlrpc.client
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tests.real_programs.bench import PATIENCE, PORT, Bench


@dataclass(frozen=True)
class Program:
    command: str
    work: Callable[[Bench, str], None] = Bench.request
    """Has it do the piece of work with this number, and returns once that is seen to be done."""
    port: int | None = None
    """It is ready once it listens here, has printed `greeting`, and has done a first piece of work."""
    greeting: str = ""
    partner: str | None = None
    """A command that runs beside it, unwatched."""
    partner_port: int | None = None
    """The partner must listen here before the program starts."""
    client: str | None = None
    """A module in `inputs`. An unwatched process passes each request to its `submit`."""
    profile: str | None = None
    """A file that it must have written after Ctrl-C."""


def get(path, expected):
    return lambda bench, number: bench.fetch(path.format(number), expected.format(number))


def server(command, path, expected, **more):
    return Program(command, get(path, expected), port=PORT, **more)


def save_in_jupyter(bench, number):
    if int(number) == 0:
        bench.fetch("/api/kernels", "python3", {})
    content = {"type": "file", "format": "text", "content": number}
    bench.fetch(f"/api/contents/done/{number}", number, content, "PUT")
    bench.wait_until_done(number)
    bench.fetch("/api/kernels", "python3")


def run_in_supervisor(bench, number):
    calls = xmlrpc.client.ServerProxy(f"http://127.0.0.1:{PORT}/RPC2").supervisor
    calls.startProcess("once")
    bench.request(number)
    bench.wait(lambda: calls.getProcessInfo("once")["statename"] == "EXITED", "the exit of its child")


def schedule_in_luigi(bench, number):
    def call(name, expected, **arguments):
        bench.fetch(f"/api/{name}?data={quote(json.dumps({'worker': 'one', **arguments}))}", expected)

    call("add_task", "response", task_id=f"task{number}")
    call("get_work", f"task{number}")
    call("add_task", "response", task_id=f"task{number}", status="DONE")


def step_in_pdb(bench, number):
    bench.type(f"step\nwhere\n!open('done/{number}', 'w').close()")
    bench.wait_until_done(number)


def add_by_xmlrpc(bench, number):
    assert xmlrpc.client.ServerProxy(f"http://127.0.0.1:{PORT}").add(int(number), 1) == int(number) + 1


def build_in_scons(bench, number):
    bench.type(f"build done/{number}")
    bench.wait_until_done(number)


def edit_for_mkdocs(bench, number):
    Path("docs/index.md").write_text(f"Edition {number}")
    bench.wait(lambda: f"Edition {number}" in bench.page("/"), f"edition {number}")


def edit_for_watchmedo(bench, number):
    """It never says when it has begun to watch, so the first file is changed until it notices."""

    def noticed():
        if int(number) == 0 or not Path("docs", number).exists():
            Path("docs", number).touch()
        return Path("done", number).exists()

    bench.wait(noticed, f"piece {number}")


def plot_in_tensorboard(bench, number):
    if int(number) == 0:
        subprocess.run(["python", "write_scalars.py"], check=True, timeout=PATIENCE)
        bench.wait(lambda: "loss" in bench.page("/data/plugin/scalars/tags"), "the scalars")
    bench.fetch("/data/plugin/scalars/scalars?run=.&tag=loss", "0.25")


def log_in_mlflow(bench, number):
    bench.fetch("/api/2.0/mlflow/runs/create", f"run{number}", {"experiment_id": "0", "run_name": f"run{number}"})


DEMO_APP = "wsgiref.simple_server:demo_app"
FILE_SERVER = f"-m http.server --bind 127.0.0.1 {PORT}"
REDIS = {"partner": "redis-server --bind 127.0.0.1 --save ''", "partner_port": 6379}
DASK_SCHEDULER = "dask scheduler --host 127.0.0.1 --no-dashboard"
DASK_WORKER = "dask worker 127.0.0.1:8786 --nthreads 2 --no-dashboard"
PYTEST = "-m pytest -q -c pytest.ini -p on_request --pyargs"
TESTS = f"{PYTEST} --exitfirst"
# Some examples in docstrings are out of date, so one that fails is passed over.
EXAMPLES = f"{PYTEST} --doctest-modules"

SERVERS = {
    "gunicorn": server(f"gunicorn --workers 2 --threads 2 {DEMO_APP}", "/{}", "PATH_INFO = '/{}'"),
    "uvicorn": server("uvicorn --workers 2 --factory prometheus_client:make_asgi_app", "/", "python_info"),
    "waitress": server(f"waitress-serve --listen 127.0.0.1:{PORT} {DEMO_APP}", "/{}", "PATH_INFO = '/{}'"),
    "cherrypy": server("cherryd -c cherrypy.conf -i cherrypy.scaffold", "/other?b={}", "Have 2 {}"),
    "jupyter": Program(
        f"jupyter server --allow-root --port {PORT} --IdentityProvider.token= --ServerApp.disable_check_xsrf=True",
        save_in_jupyter,
        port=PORT,
    ),
}
QUEUE_WORKERS = {
    "celery": Program("celery -A for_celery worker --concurrency 2", client="for_celery", **REDIS),
    "rq": Program("rq worker --with-scheduler", client="for_rq", **REDIS),
    "huey": Program("huey_consumer for_huey.huey --workers 2", client="for_huey", **REDIS),
    "dramatiq": Program("dramatiq for_dramatiq --processes 2 --threads 2", client="for_dramatiq", **REDIS),
    "dask-worker": Program(DASK_WORKER, partner=DASK_SCHEDULER, partner_port=8786, client="for_dask"),
}
SCHEDULERS = {
    "supervisor": Program("supervisord --nodaemon -c supervisord.conf", run_in_supervisor, port=PORT),
    "luigid": Program(f"luigid --address 127.0.0.1 --port {PORT} --state-path state", schedule_in_luigi, port=PORT),
    "dask-scheduler": Program(DASK_SCHEDULER, port=8786, partner=f"{DASK_WORKER} --no-nanny", client="for_dask"),
}
DEBUGGERS = {
    "pdb": Program("python -m pdb -m calendar", step_in_pdb, greeting="(Pdb)"),
    "debugpy": Program("python -m debugpy --listen 5678 --wait-for-client -m calendar", client="for_debugpy"),
    "gdb": server(f"gdb -nx -batch -ex run --args python {FILE_SERVER}", "/docs/", "index.md"),
}
PROFILERS = {
    "py-spy": server(
        f"py-spy record --rate 20 -o profile -- python {FILE_SERVER}", "/docs/", "index.md", profile="profile"
    ),
    "memray": server(
        f"memray run -o profile -m waitress --listen 127.0.0.1:{PORT} {DEMO_APP}", "/{}", "/{}", profile="profile"
    ),
    "cprofile": Program("python -m cProfile -o profile -m xmlrpc.server", add_by_xmlrpc, port=PORT, profile="profile"),
}
BUILD_TOOLS = {
    "make": Program("make -j 2"),
    "scons": Program("scons --interactive -j 2", build_in_scons, greeting="scons>>>"),
    "doit": Program("doit --process 2"),
    "pytest-xdist": Program(f"python {TESTS} toolz -n 2"),
    "mkdocs": Program(f"mkdocs serve --livereload -a 127.0.0.1:{PORT}", edit_for_mkdocs, greeting="Serving on"),
    "watchmedo": Program(
        "watchmedo shell-command --wait -c 'cp ${watch_src_path} done' --ignore-directories docs", edit_for_watchmedo
    ),
}
MACHINE_LEARNING = {
    "tensorboard": Program(f"tensorboard --logdir logs --port {PORT}", plot_in_tensorboard, port=PORT),
    "mlflow": Program(f"mlflow server --workers 1 --port {PORT}", log_in_mlflow, port=PORT),
    # TensorFlow is in the environment of the tests.
    "tensorflow-examples": Program(
        f"{shlex.quote(sys.executable)} {EXAMPLES} -k 'not resample' "
        "tensorflow.python.data.ops.dataset_ops tensorflow.python.ops.math_ops"
    ),
    # The first test leaves a pool of workers behind.
    "sklearn-tests": Program(
        f"python {TESTS} -k 'not array_api' sklearn.cluster.tests.test_mean_shift::test_parallel "
        "sklearn.cluster.tests.test_dbscan sklearn.tests.test_naive_bayes"
    ),
    "torchrun-examples": Program(
        f"torchrun --nproc-per-node 2 --master-addr 127.0.0.1 {EXAMPLES} "
        "torch.nn.modules.activation torch.nn.modules.loss torch.nn.modules.padding torch.nn.modules.dropout"
    ),
}
# Those that are slowest to start come first.
PROGRAMS = MACHINE_LEARNING | SERVERS | QUEUE_WORKERS | SCHEDULERS | DEBUGGERS | PROFILERS | BUILD_TOOLS
