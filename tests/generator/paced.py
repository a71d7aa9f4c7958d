"""Jobs that have a pace. The healthy one has a step that is far longer than the others, and its twin's never ends."""

import random
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from tests.generator.programs import WAITING_FILE
from tests.generator.recipes import LAUNCHERS

STEPS, PAUSE_AT = 90, 66
STEP_SECONDS = 0.04
# On a busy machine the steps could be over before the watch has begun, so the job waits to be told that it has.
READY_FILE, WATCHED_FILE = "ready", "watched"

# Each loop calls `one_step` with a number that runs from 0 to STEPS.
LOOPS = {
    "range": "for step in range(STEPS):\n    one_step(step)",
    "enumerate": "for i, row in enumerate(list(range(STEPS))):\n    one_step(row)",
    "list": "for row in [float(n) for n in range(STEPS)]:\n    one_step(int(row))",
    "while": "step = 0\nwhile step < STEPS:\n    one_step(step)\n    step += 1",
    "generator": "for batch in batches():\n    one_step(int(batch))",
    "iterator": "for batch in Loader():\n    one_step(int(batch))",
    "samples": "seen = 0\nfor k in range(STEPS):\n    one_step(k)\n    seen += 32",
    "epochs": (
        "for epoch in range(3):\n    for batch in range(STEPS // 3):\n        one_step(epoch * (STEPS // 3) + batch)"
    ),
    "attribute": "Trainer().fit()",
}
STEP_TIMES = {
    "even": "time.sleep(STEP_SECONDS)",
    "uneven": "time.sleep(chance.uniform(0.2, 3) * STEP_SECONDS)",
    "warm_up": "compute(0.6) if number < 2 else time.sleep(STEP_SECONDS)",
    "some_slow": "time.sleep(STEP_SECONDS * (6 if number % 20 == 7 else 1))",
    "bar": 'time.sleep(STEP_SECONDS)\nprint(f"\\r{number + 1}/{STEPS} [=====>....] - loss: 0.1", end="", flush=True)',
}
# Each lasts for QUIET_SECONDS, but for `back_off` and `short_poll`, two stalls too short for `auto` to end.
PAUSES = {
    "one_sleep": "time.sleep(QUIET_SECONDS)",
    "three_sleeps": "time.sleep(QUIET_SECONDS / 3)\ntime.sleep(QUIET_SECONDS / 3)\ntime.sleep(QUIET_SECONDS / 3)",
    "evaluation": "for n in range(int(QUIET_SECONDS / 0.25)):\n    sum(range(50000))\n    time.sleep(0.25)",
    "evaluation_of_rows": "for row in [0.25] * int(QUIET_SECONDS / 0.25):\n    time.sleep(row)",
    "evaluation_by_while": "done = 0\nwhile done < QUIET_SECONDS / 0.2:\n    time.sleep(0.2)\n    done += 1",
    "checkpoint": "save(QUIET_SECONDS)",
    "checkpoint_by_thread": (
        "thread = threading.Thread(target=save, args=(QUIET_SECONDS,))\nthread.start()\n"
        "while thread.is_alive():\n    time.sleep(0.1)"
    ),
    "recompilation": "compute(QUIET_SECONDS)",
    "compiler_child": (
        'child = subprocess.Popen([sys.executable, "job.py", "child"])\nwhile child.poll() is None:\n'
        "    time.sleep(0.1)"
    ),
    "back_off": (
        "for attempt in range(4):\n    try:\n        connect()\n    except OSError:\n"
        "        time.sleep(0.1 * 2**attempt)"
    ),
    "short_poll": "end = time.monotonic() + 1.5\nwhile time.monotonic() < end:\n    time.sleep(0.1)",
    "poll_after_the_loop": "",
    "upload": (
        'with socket.create_connection(store_address(), timeout=120) as store:\n    store.sendall(b"weights")\n'
        "    assert store.recv(64)"
    ),
    "upload_by_http": (
        'store = http.client.HTTPConnection(*store_address(), timeout=120)\nstore.request("PUT", "/", b"weights")\n'
        "assert store.getresponse().status == 200"
    ),
    "rollout": (
        "robot = Robot()\nfor tick in range(int(QUIET_SECONDS / 0.05)):\n    robot.move()\n    time.sleep(0.05)"
    ),
    "rollout_until_done": "robot = Robot()\nwhile not robot.move():\n    time.sleep(0.05)",
    "growing_back_off": (
        "up_at, seconds = time.monotonic() + QUIET_SECONDS, 0.05\nwhile True:\n    try:\n"
        "        return call_service(up_at)\n    except OSError:\n        time.sleep(seconds)\n        seconds *= 1.5"
    ),
    "growing_back_off_with_jitter": (
        "up_at = time.monotonic() + QUIET_SECONDS\nfor attempt in range(20):\n    try:\n"
        "        return call_service(up_at)\n    except OSError as error:\n"
        '        print("attempt", attempt, error, flush=True)\n'
        "        time.sleep(0.1 * 2**attempt * chance.uniform(0.9, 1.1))"
    ),
}
# A loop that counts eight turns a second or more is taken to run in real time, and is spared.
STUCK = {
    "file": 'while not os.path.exists("never"):\n    time.sleep(0.1)',
    "counted_file": 'turns = 0\nwhile not os.path.exists("never"):\n    turns += 1\n    time.sleep(0.3)',
    "bounded_file": 'for _ in range(86400):\n    if os.path.exists("never"):\n        break\n    time.sleep(0.3)',
    "retry": (
        "for attempt in range(10**9):\n    try:\n        return connect()\n    except OSError as error:\n"
        '        print("attempt", attempt, error, flush=True)\n        time.sleep(0.2)'
    ),
    "quiet_retry": (
        "for n in itertools.count():\n    with contextlib.suppress(OSError):\n        return connect()\n"
        "    time.sleep(0.3)"
    ),
    "capped_back_off": (
        "seconds = 0.02\nwhile True:\n    try:\n        return connect()\n    except OSError:\n"
        "        time.sleep(seconds)\n        seconds = min(2 * seconds, 0.4)"
    ),
    "event": "never = threading.Event()\nwhile not never.wait(0.1):\n    pass",
    "queue": "while True:\n    with contextlib.suppress(queue.Empty):\n        return queue.Queue().get(timeout=0.1)",
    "child": (
        'child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)\nwhile child.poll() is None:\n    time.sleep(0.1)'
    ),
}
BESIDE = {"alone": "", "heartbeat": "threading.Thread(target=heartbeat, daemon=True).start()"}
PROGRAM = """\
import contextlib, http.client, itertools, os, queue, random, socket, subprocess, sys, threading, time

STEPS, STEP_SECONDS, QUIET_SECONDS = {steps}, {step_seconds}, {quiet}
chance = random.Random({seed})


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(300000))
        time.sleep(0.04)


def save(seconds):
    end = time.monotonic() + seconds
    with open("checkpoint", "wb", buffering=0) as file:
        while time.monotonic() < end:
            file.seek(0)
            file.write(bytes(1 << 18))
            time.sleep(0.05)


def connect():
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("service")


def call_service(up_at):
    if time.monotonic() < up_at:
        connect()


def store_address():
    while not os.path.islink("store"):
        time.sleep(0.05)
    return "127.0.0.1", int(os.readlink("store"))


def play_slow_store():
    listener = socket.create_server(("127.0.0.1", 0))
    os.symlink(str(listener.getsockname()[1]), "store")
    with listener.accept()[0] as client:
        time.sleep(QUIET_SECONDS)
        client.recv(65536)
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")


class Robot:
    position = 0

    def move(self):
        self.position += 1
        return self.position >= QUIET_SECONDS / 0.05


def heartbeat():
    while True:
        print("alive", flush=True)
        time.sleep(0.3)


def batches():
    for index in range(STEPS):
        yield float(index)


class Loader:
    def __iter__(self):
        self.num_yielded = 0
        return self

    def __next__(self):
        if self.num_yielded == STEPS:
            raise StopIteration
        self.num_yielded += 1
        return float(self.num_yielded - 1)


class Trainer:
    def fit(self):
        self.global_step = 0
        while self.global_step < STEPS:
            one_step(self.global_step)
            self.global_step += 1


def pause():
    open("{waiting_file}", "w").close()
{pause}


def one_step(number):
{step}
    if number == {pause_at}:
        pause()


if sys.argv[1:] == ["child"]:
    sys.exit(compute(QUIET_SECONDS))
if sys.argv[1:] == ["outside"]:
    sys.exit(play_slow_store())
open("{ready_file}", "w").close()
while not os.path.exists("{watched_file}"):
    time.sleep(0.05)
{beside}
{main}
os.write(1, b"\\nRESULT done\\n")
"""
AFTER_THE_LOOP = "\nend = time.monotonic() + QUIET_SECONDS\nwhile time.monotonic() < end:\n    time.sleep(0.1)"


class Part(NamedTuple):
    kind: str
    name: str

    def __str__(self):
        return f"{self.kind}={self.name}"


@dataclass(frozen=True)
class Recipe:
    seed: int
    truth: str
    loop: str
    level: str
    step: str
    beside: str
    pause: str
    stuck: str
    launcher: object
    result = "done"
    traits = frozenset()
    may_go_unreported = False
    groups = ()
    outlasts_strangers = False

    @property
    def must_be_ended(self):
        return self.truth == "hung"

    @property
    def ingredients(self):
        kinds = ("loop", "level", "step", "beside", "stuck" if self.truth == "hung" else "pause")
        return [*(Part(kind, getattr(self, kind)) for kind in kinds), self.launcher]


def draw(seed, truth):
    chance = random.Random(seed)
    choices = (LOOPS, ("module", "function"), STEP_TIMES, BESIDE, PAUSES, STUCK)
    names = [chance.choice(list(each)) for each in choices]
    launchers = [each for each in LAUNCHERS if not each.needs]
    return Recipe(seed, truth, *names, chance.choices(launchers, [each.weight for each in launchers])[0])


def has_partner(recipe):
    return recipe.truth == "healthy" and recipe.pause.startswith("upload")


def source(recipe, quiet):
    hung = recipe.truth == "hung"
    main = LOOPS[recipe.loop] + (AFTER_THE_LOOP if recipe.pause == "poll_after_the_loop" and not hung else "")
    return PROGRAM.format(
        steps=STEPS,
        step_seconds=STEP_SECONDS,
        quiet=quiet,
        seed=recipe.seed,
        waiting_file=WAITING_FILE,
        ready_file=READY_FILE,
        watched_file=WATCHED_FILE,
        pause=textwrap.indent(STUCK[recipe.stuck] if hung else PAUSES[recipe.pause], "    "),
        step=textwrap.indent(STEP_TIMES[recipe.step], "    "),
        pause_at=PAUSE_AT,
        beside=BESIDE[recipe.beside],
        main=main if recipe.level == "module" else f"\n\ndef main():\n{textwrap.indent(main, '    ')}\n\n\nmain()",
    )
