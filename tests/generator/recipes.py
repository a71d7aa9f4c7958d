"""Load the ingredients, and draw from a seed a combination of them that makes sense."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

try:
    import tomllib
except ImportError:
    import tomli as tomllib

FOLDER = Path(__file__).with_name("ingredients")
START_METHODS = ["fork", "fork", "spawn", "forkserver"]
BYSTANDER_COUNTS = [0, 0, 1, 1, 2, 2, 3, 4]
STRANGER_COUNTS = [0, 0, 0, 0, 1, 1, 2]
SHARE_PARKED = 0.15
SHARE_ENDED_FROM_OUTSIDE = 0.4
SHARE_WITH_MISHAP = 0.3


@dataclass(frozen=True)
class Ingredient:
    """One table of a file in `ingredients/`, whose opening comment says how that kind uses these fields."""

    kind: str
    name: str
    weight: float = 1

    # A recipe must have all that its ingredients need, and nothing that they refuse. A name counts as a trait.
    traits: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    # These are the kinds of ingredient that a fault does without.
    without: tuple[str, ...] = ()

    # These are pieces of the program, in the order in which they run. Only a job that hangs runs `seal`, which shuts
    # the outside out, and `outside` is run by a partner that is no part of the job.
    define: str = ""
    first: str = ""
    prepare: str = ""
    start: str = ""
    seal: str = ""
    wait: str = ""
    outside: str = ""
    lookup: str = ""
    pause: str = ""
    wake: str = ""
    finish: str = ""

    it: str = ""
    result: str = "42"
    task: str = "deliver"
    argument: str = ""
    method: str = ""
    command: tuple[str, ...] = ()

    def __str__(self):
        return f"{self.kind}={self.name}"


def load(kind, file_name):
    """Return the ingredients in a file. A table that is `like` an earlier one gives only what differs."""
    found = {}
    for name, table in tomllib.loads((FOLDER / file_name).read_text()).items():
        fields = {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}
        if "lookup" in fields:
            fields["traits"] = (*fields.get("traits", ()), "found_by_task")
        model = found[fields.pop("like")] if "like" in fields else Ingredient(kind, name)
        found[name] = replace(model, name=name, **fields)
    return list(found.values())


WAITS = load("wait", "waits.toml")
WAKERS = load("waker", "wakers.toml")
ACCESSES = load("access", "accesses.toml")
PLACES = load("place", "places.toml")
BYSTANDERS = load("bystander", "bystanders.toml")
STRANGERS = load("stranger", "strangers.toml")
LAUNCHERS = load("launcher", "launchers.toml")
LOSSES = load("loss", "losses.toml")
MISHAPS = load("mishap", "mishaps.toml")
PARKINGS = load("parking", "parkings.toml")
ENDINGS = load("ending", "endings.toml")
WORKERS = load("worker", "workers.toml")
FAULTS = {path.stem: load(path.stem, path) for path in sorted(FOLDER.glob("faults/*.toml"))}
NOTHING = Ingredient("", "")
HEALTHY_GROUPS = {
    "parked": "parked",
    "got_past": "got past a fault",
    "unrelated": "unrelated fault",
    "hidden": "hidden waker",
    "stranger": "woken by a stranger",
}

# By hangdoc's own rules, these could turn a healthy job into one that it must end, or a faulty job into one that it
# must spare. A hidden waker beside a death looks like no waker, and a thread that logs can reach every handler.
INDISTINGUISHABLE = [{"hidden", "held_it"}, {"faulty", "log_handler", "logging_heartbeat"}]


@dataclass(frozen=True)
class Recipe:
    """One job. Its `truth` is "healthy", "hung" for a twin that has only lost its waker, or "faulty"."""

    seed: int
    truth: str
    wait: Ingredient
    waker: Ingredient
    access: Ingredient
    place: Ingredient
    bystanders: tuple[Ingredient, ...]
    launcher: Ingredient
    start_method: str
    worker: Ingredient = NOTHING
    mishap: Ingredient = NOTHING
    loss: Ingredient = NOTHING
    fault: Ingredient = NOTHING

    @property
    def ingredients(self):
        chosen = [self.fault, self.loss, self.mishap, self.wait, self.waker, self.access, self.place, self.worker]
        return [each for each in (*chosen, *self.bystanders, self.launcher) if each is not NOTHING]

    @property
    def may_go_unreported(self):
        """Whether no watcher could tell this twin from a healthy job: it is open to the outside, or it is parked."""
        is_parked = {"parks", "main_thread"} <= self.traits and bool(self.bystanders)
        return self.truth == "hung" and ("open_to_outside" in self.traits or is_parked)

    @property
    def traits(self):
        return {self.truth} | {trait for part in self.ingredients for trait in (part.name, *part.traits)}

    @property
    def result(self):
        return self.wait.result

    @property
    def must_be_ended(self):
        return self.truth == "faulty"

    @property
    def outlasts_strangers(self):
        """Whether a healthy job waits for longer than a stranger delays an ending, as it may with no tied fault."""
        return self.traits >= {"healthy", "stranger"} and "held_it" not in self.traits

    @property
    def groups(self):
        """Return the rows of the tally in which this job is counted."""
        found = [self.fault.kind] if self.truth == "faulty" else []
        if self.truth == "healthy":
            found += [title for trait, title in HEALTHY_GROUPS.items() if trait in self.traits]
        if any(each.kind == "stranger" for each in self.bystanders):
            found.append("beside a stranger")
        return found

    @property
    def makes_sense(self):
        traits = self.traits
        if any(map(traits.issuperset, INDISTINGUISHABLE)):
            return False
        if self.truth == "faulty" and traits & {"hidden", "open_to_outside", "may_be_reached"}:
            return False
        return all(traits.issuperset(part.needs) and traits.isdisjoint(part.refuses) for part in self.ingredients)


def draw(seed, truth):
    """Return the recipe of a seed.

    What the job is about is drawn only once, so that a choosy fault or waker is no rarer than another.
    """
    chance = random.Random(seed)

    def pick(ingredients):
        return chance.choices(ingredients, [each.weight for each in ingredients])[0]

    def several(ingredients, counts):
        return tuple(dict.fromkeys(pick(ingredients) for _ in range(chance.choice(counts))))

    parked = chance.random() < SHARE_PARKED and truth == "healthy"
    has_mishap = chance.random() < SHARE_WITH_MISHAP and truth == "healthy"
    fault = pick(chance.choice(list(FAULTS.values()))) if truth == "faulty" else NOTHING
    settled = {"fault": fault} | dict.fromkeys(fault.without, NOTHING)
    if parked:
        settled["place"] = pick(ENDINGS)
        # Only an ending from outside leaves a job in which nothing at all could end the wait.
        if "threaded" not in settled["place"].needs and chance.random() < SHARE_ENDED_FROM_OUTSIDE:
            settled["waker"] = next(each for each in WAKERS if each.name == "outside_process")
    elif truth != "faulty":
        settled["waker"] = pick(WAKERS)
    while True:
        parts = {
            "wait": pick(PARKINGS if parked else WAITS),
            "waker": pick(WAKERS),
            "access": pick(ACCESSES),
            "place": pick(PLACES),
            "bystanders": several(BYSTANDERS, BYSTANDER_COUNTS) + several(STRANGERS, STRANGER_COUNTS),
            "launcher": pick(LAUNCHERS),
            "worker": pick(WORKERS) if parked else NOTHING,
            "mishap": pick(MISHAPS) if has_mishap else NOTHING,
            "loss": pick(LOSSES) if truth == "hung" else NOTHING,
        } | settled
        recipe = Recipe(seed, truth, start_method=parts["waker"].method or chance.choice(START_METHODS), **parts)
        if recipe.makes_sense:
            return recipe


def varied(count, truth, among=300):
    """Return `count` recipes, each of which adds as many new groups, and then ingredients, as any seed can."""
    drawn = (draw(seed, truth) for seed in range(among))
    candidates = [each for each in drawn if "open_to_outside" not in each.traits and not each.may_go_unreported]
    chosen, groups, covered = [], set(), set()
    for _ in range(count):
        best = max(candidates, key=lambda each: (len(set(each.groups) - groups), len(set(each.ingredients) - covered)))
        candidates.remove(best)
        chosen.append(best)
        groups.update(best.groups)
        covered.update(best.ingredients)
    return chosen
