"""Load the ingredients, and draw from a seed a combination of them that makes sense."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

try:
    import tomllib
except ImportError:
    import tomli as tomllib

START_METHODS = ["fork", "fork", "spawn", "forkserver"]
BYSTANDER_COUNTS = [0, 0, 1, 1, 2, 2, 3, 4]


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

    # These are pieces of the program, in the order in which they run. Only the hung twin runs `seal`, which shuts
    # the outside out, and `outside` is run by a partner that is no part of the job.
    define: str = ""
    first: str = ""
    prepare: str = ""
    start: str = ""
    seal: str = ""
    wait: str = ""
    outside: str = ""
    lookup: str = ""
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
    for name, table in tomllib.loads((Path(__file__).with_name("ingredients") / file_name).read_text()).items():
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
LAUNCHERS = load("launcher", "launchers.toml")
LOSSES = load("loss", "losses.toml")


@dataclass(frozen=True)
class Recipe:
    seed: int
    wait: Ingredient
    waker: Ingredient
    access: Ingredient
    place: Ingredient
    bystanders: tuple[Ingredient, ...]
    launcher: Ingredient
    loss: Ingredient
    start_method: str

    def ingredients(self, hung):
        shared = [self.wait, self.waker, self.access, self.place, *self.bystanders, self.launcher]
        return [*shared, self.loss] if hung else shared

    def describe(self, hung):
        return " ".join(map(str, self.ingredients(hung)))

    @property
    def open_to_outside(self):
        """Whether a stranger could still wake the twin, which no watcher may then call hung."""
        return "open_to_outside" in self.wait.traits

    @property
    def makes_sense(self):
        parts = self.ingredients(hung=True)
        traits = {trait for part in parts for trait in (part.name, *part.traits)}
        return all(traits.issuperset(part.needs) and traits.isdisjoint(part.refuses) for part in parts)


def draw(seed):
    """Return the recipe of a seed. The waker is drawn only once, so that a choosy one is no rarer than another."""
    chance = random.Random(seed)

    def pick(ingredients):
        return chance.choices(ingredients, [each.weight for each in ingredients])[0]

    waker = pick(WAKERS)
    while True:
        recipe = Recipe(
            seed=seed,
            wait=pick(WAITS),
            waker=waker,
            access=pick(ACCESSES),
            place=pick(PLACES),
            bystanders=tuple(dict.fromkeys(pick(BYSTANDERS) for _ in range(chance.choice(BYSTANDER_COUNTS)))),
            launcher=pick(LAUNCHERS),
            loss=pick(LOSSES),
            start_method=waker.method or chance.choice(START_METHODS),
        )
        if recipe.makes_sense:
            return recipe


def varied(count, hung, among=500):
    """Return `count` recipes, each of which adds as many new ingredients to those before it as any seed can."""
    candidates = [recipe for recipe in map(draw, range(among)) if not (hung and recipe.open_to_outside)]
    chosen, covered = [], set()
    for _ in range(count):
        best = max(candidates, key=lambda recipe: len(set(recipe.ingredients(hung)) - covered))
        candidates.remove(best)
        chosen.append(best)
        covered.update(best.ingredients(hung))
    return chosen
