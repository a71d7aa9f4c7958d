"""Write out the program of a recipe, for Python 3.8 and later."""

import re
import textwrap
from string import Template

# The program makes this file as its wait begins, since a launcher may hold its output back.
WAITING_FILE = "waiting"
# A faulty program makes this one as it comes to its fault.
PLANTED_FILE = "planted"

# A program imports only those of these that it mentions, which keeps it cheap to start.
MODULES = re.compile(
    r"(?<![\w.])(_thread|asyncio|atexit|builtins|codecs|concurrent\.futures|contextvars|ctypes|fcntl|functools|gc"
    r"|importlib|json|logging|multiprocessing\.connection|multiprocessing\.pool|multiprocessing|os|pickle|queue|sched"
    r"|select|selectors|signal|socket|socketserver|sqlite3|subprocess|sys|threading|time|traceback|types|weakref"
    r"|cronlet|linkwatch|sensorlib|tickmark)\.\w"
)

# A program defines only those of these that it calls. News is a file, so that it ties no thread to another's objects.
ROUTINES = {
    "announce": """
def announce(news):
    open(news, "w").close()
""",
    "await_news": """
def await_news(news):
    while not os.path.exists(news):
        time.sleep(0.02)
""",
    "load_corrupt_shard": """
def load_corrupt_shard():
    raise ValueError("the shard is corrupt")
""",
}

# The last words are written past sys.stdout, so that no heartbeat lands in the middle of them.
MAIN = r"""
def main():
    $first
    $context
    $setup

    began = time.monotonic()
    $waker

    $bystanders

    open("$waiting_file", "w").close()
    $wait

    assert time.monotonic() - began > 0.95 * QUIET_SECONDS, "the wait ended early"
    $finish
    os.write(1, f"RESULT {result}\n".encode())
"""
LOOKUP = """
def deliver():
    $pause
    $lookup
    $wake
"""
PARTNER = """
def publish(note):
    with open("note.draft", "w") as draft:
        json.dump(note, draft)
    os.rename("note.draft", "note")


def play_outside_partner():
    while not os.path.exists("note"):
        time.sleep(0.1)
    with open("note") as published:
        note = json.load(published)
    time.sleep(QUIET_SECONDS)
    $outside
"""
ENTRY = """
if __name__ == "__main__":
    main()
"""
ENTRY_WITH_PARTNER = """
if __name__ == "__main__":
    if sys.argv[1:] == ["outside"]:
        play_outside_partner()
    else:
        main()
"""


def has_partner(recipe):
    """Whether the same file must also be run outside the job, with the argument "outside"."""
    return bool(recipe.waker.outside) and recipe.truth == "healthy"


def source(recipe, quiet_seconds):
    """Return the text of a recipe's program."""
    wait, waker, access, mishap = recipe.wait, recipe.waker, recipe.access, recipe.mishap
    healthy = recipe.truth == "healthy"
    waker_starts = recipe.truth != "hung" or bool(recipe.loss.wake)
    beside = [recipe.worker, *recipe.bystanders]
    names = _names(recipe)

    def piece(template):
        return _fill(template, names)

    def paragraphs(*templates):
        return "\n\n".join(piece(template) for template in templates if template)

    setup = [wait.start, recipe.fault.start, "" if healthy else wait.seal, access.start, mishap.prepare, waker.prepare]
    finishers = [waker, mishap, *beside] if waker_starts else beside
    main = {
        "first": "\n".join(each.first for each in recipe.ingredients if each.first),
        "setup": paragraphs(*(each.prepare for each in beside), *setup),
        "waker": piece(waker.start) if waker_starts else "",
        "bystanders": paragraphs(*(each.start for each in [*beside, mishap])),
        "waiting_file": WAITING_FILE,
        "wait": piece(recipe.place.start),
        "finish": "\n".join(piece(each.finish) for each in finishers if each.finish),
    }
    uses_context = re.search(r"\bcontext\b", "\n".join(main.values()))
    main["context"] = f'context = multiprocessing.get_context("{recipe.start_method}")' if uses_context else ""
    sections = [
        *(piece(each.define) for each in recipe.ingredients),
        piece(LOOKUP) if access.lookup else "",
        piece(PARTNER) if has_partner(recipe) else "",
        re.sub(r"\n{3,}", "\n\n", _fill(MAIN, main)),
        piece(ENTRY_WITH_PARTNER if has_partner(recipe) else ENTRY),
    ]
    routines = [piece(text) for name, text in ROUTINES.items() if any(name in section for section in sections)]
    body = "\n\n\n".join(filter(None, routines + sections))
    imports = "\n".join(f"import {module}" for module in sorted(set(MODULES.findall(body))))
    listed = textwrap.fill(" ".join(map(str, recipe.ingredients)), 116)
    docstring = f'"""This is the {recipe.truth} job of seed {recipe.seed}.\n\n{listed}\n"""'
    return f"{docstring}\n\n{imports}\n\nQUIET_SECONDS = {quiet_seconds if healthy else 0:g}\n\n\n{body}\n"


def _names(recipe):
    """Return what each `$name` in the ingredients stands for."""
    access, fault, it = recipe.access, recipe.fault, {"it": recipe.fault.it or recipe.wait.it}
    task, argument = _fill(access.task, it), _fill(access.argument, it)
    sleep = "time.sleep(QUIET_SECONDS)" if "sleeps" in recipe.waker.traits else ""
    names = it | {
        "task": task,
        "args": f"({argument},)" if argument else "()",
        "call": f"{task}({argument})",
        "task_and_args": f"{task}, {argument}" if argument else task,
        "pause": fault.pause or recipe.worker.pause or sleep,
        "lookup": _fill(access.lookup, it),
        "wait": recipe.wait.wait,
        "wake": recipe.loss.wake or recipe.place.wake or recipe.wait.wake,
    }
    return names | {
        "outside": _fill(recipe.waker.outside, names),
        "wait": _fill(fault.wait or "$wait", names),
        "wake": _fill(fault.wake or "$wake", names),
    }


def _fill(template, names):
    """Replace each `$name`. One that is alone on its line may stand for several lines, or for none."""
    lines = []
    for line in template.strip("\n").splitlines():
        if alone := re.fullmatch(r"( *)\$(\w+)", line):
            lines += textwrap.indent(names[alone[2]].strip("\n"), alone[1]).splitlines()
        else:
            lines.append(Template(line).substitute(names))
    return "\n".join(lines)
