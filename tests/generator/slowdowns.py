"""Paced jobs whose steps become three times longer or more, and healthy twins whose steps only vary."""

import random
import textwrap
from dataclasses import dataclass

from tests.generator import paced
from tests.generator.programs import WAITING_FILE

STEPS, CHANGE_AT = 402, 110
SLOW_SECONDS = 14
FACTORS = (3, 3, 4, 6, 10, 20)

# Each is called in every step with the seconds that it is to add. The function to blame is `planted`.
PLANTS = {
    "sleep": "def planted(seconds):\n    time.sleep(seconds)\nadd = planted",
    "compute": (
        "def planted(seconds):\n    end = time.monotonic() + seconds\n    while time.monotonic() < end:\n"
        "        sum(range(1000))\nadd = planted"
    ),
    "library": (
        "import json\ndef planted(seconds):\n    end = time.monotonic() + seconds\n"
        "    while time.monotonic() < end:\n        json.dumps([{'loss': 0.1}] * 50, indent=1)\nadd = planted"
    ),
    "helpers": (
        "def read(seconds):\n    time.sleep(seconds)\ndef decode(seconds):\n    time.sleep(seconds)\n"
        "def crop(seconds):\n    time.sleep(seconds)\n"
        "def planted(seconds):\n    read(seconds / 3)\n    decode(seconds / 3)\n    crop(seconds / 3)\nadd = planted"
    ),
    "inner_loop": "def planted(seconds):\n    for part in range(4):\n        time.sleep(seconds / 4)\nadd = planted",
    "program": (
        "def planted(seconds):\n    if seconds:\n        subprocess.run(['sleep', f'{seconds:.3f}'])\nadd = planted"
    ),
    "thread": (
        "asked, loaded = queue.Queue(), queue.Queue()\ndef planted(seconds):\n    time.sleep(seconds)\n"
        "def load():\n    while True:\n        loaded.put(planted(asked.get()))\n"
        "threading.Thread(target=load, daemon=True).start()\n"
        "def add(seconds):\n    asked.put(seconds)\n    loaded.get()"
    ),
    "executor": (
        "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(2)\n"
        "def planted(seconds):\n    time.sleep(seconds)\ndef add(seconds):\n    pool.submit(planted, seconds).result()"
    ),
    "process": (
        "import multiprocessing\ndef planted(seconds):\n    time.sleep(seconds)\n"
        "pool = multiprocessing.get_context('fork').Pool(2)\ndef add(seconds):\n    pool.apply(planted, (seconds,))"
    ),
}
# Each gives the multiple of a usual step that step `number` takes.
VARIATIONS = {
    "none": "1",
    "drift": "1 + 2 * number / STEPS",
    "uneven_batches": "chance.choice((1, 1, 2, 4))",
    "rare_long_batches": "10 if chance.random() < 0.05 else 1",
    "sorted_by_length": "1 + 3 * (number % 80) / 80",
    "checkpoints": "30 if number > 100 and number % 40 == 0 else 1",
    "one_long_evaluation": "200 if number == 150 else 1",
    "burst": "6 if 150 < number < 162 else 1",
    "a_little_slower": "1.6 if number > 110 else 1",
    "slow_start": "5 if number < 40 else 1",
}
STEP = """\
began = time.monotonic()
{usual}
took.append(time.monotonic() - began)
usual = sum(took[10:{change_at}]) / max(1, len(took[10:{change_at}])) or STEP_SECONDS
add((({multiple}) - 1) * usual)
"""
LEAVES_IN_TIME = f"""\
if number > {CHANGE_AT} and time.time() > os.path.getmtime("{WAITING_FILE}") + {SLOW_SECONDS}:
    print("\\nRESULT done", flush=True)
    sys.exit()
"""


@dataclass(frozen=True)
class Recipe(paced.Recipe):
    plant: str = ""
    multiple: str = ""

    @property
    def ingredients(self):
        kinds = ("loop", "level", "step", "beside", "plant", "multiple")
        return [*(paced.Part(kind, getattr(self, kind)) for kind in kinds), self.launcher]


def draw(seed, truth):
    chance = random.Random(f"slowdown {seed}")
    multiple = str(chance.choice(FACTORS)) if truth == "slowed" else chance.choice(list(VARIATIONS))
    return Recipe(**vars(paced.draw(seed, truth)), plant=chance.choice(list(PLANTS)), multiple=multiple)


def has_partner(recipe):
    return False


def source(recipe, quiet):
    multiple = VARIATIONS.get(recipe.multiple) or f"{recipe.multiple} if number >= {CHANGE_AT} else 1"
    step = STEP.format(usual=paced.STEP_TIMES[recipe.step], change_at=CHANGE_AT, multiple=multiple)
    step += LEAVES_IN_TIME if recipe.truth == "slowed" else ""
    main = paced.LOOPS[recipe.loop]
    return paced.PROGRAM.format(
        steps=STEPS,
        step_seconds=paced.STEP_SECONDS,
        quiet=quiet,
        seed=recipe.seed,
        waiting_file=WAITING_FILE,
        ready_file=paced.READY_FILE,
        watched_file=paced.WATCHED_FILE,
        pause="",
        step=textwrap.indent(step, "    "),
        pause_at=CHANGE_AT,
        beside=f"took = []\n{PLANTS[recipe.plant]}\n{paced.BESIDE[recipe.beside]}",
        main=main if recipe.level == "module" else f"\n\ndef main():\n{textwrap.indent(main, '    ')}\n\n\nmain()",
    )
