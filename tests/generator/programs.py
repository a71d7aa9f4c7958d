"""Write out the program of a recipe, for Python 3.8 and later."""

import re
import textwrap
from string import Template

# The program makes this file as its wait begins, since a launcher may hold its output back.
WAITING_FILE = "waiting"

# A program imports only those of these that it mentions, which keeps it cheap to start.
MODULES = re.compile(
    r"(?<![\w.])(_thread|asyncio|builtins|concurrent\.futures|contextvars|ctypes|fcntl|functools|gc|importlib|json"
    r"|logging|multiprocessing\.connection|multiprocessing|os|queue|sched|select|selectors|signal|socket|socketserver"
    r"|subprocess|sys|threading|time|types|weakref)\.\w"
)

# The last words are written past sys.stdout, so that no heartbeat lands in the middle of them.
MAIN = r"""
def main():
    $steps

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


def has_partner(recipe, hung):
    """Whether the same file must also be run outside the job, with the argument "outside"."""
    return bool(recipe.waker.outside) and not hung


def source(recipe, hung, quiet_seconds):
    """Return the text of the healthy program, or of its hung twin."""
    wait, waker, access, bystanders = recipe.wait, recipe.waker, recipe.access, recipe.bystanders
    waker_starts = not hung or bool(recipe.loss.wake)
    partner = has_partner(recipe, hung)
    names = _names(recipe, wake=recipe.loss.wake if hung and waker_starts else wait.wake)

    def piece(template):
        return _fill(template, names)

    def paragraphs(*templates):
        return "\n\n".join(piece(template) for template in templates if template)

    setup = paragraphs(*(each.prepare for each in bystanders), wait.start, wait.seal if hung else "", access.start)
    setup = "\n\n".join(filter(None, [setup, piece(waker.prepare)]))
    started = piece(waker.start) if waker_starts else ""
    uses_context = re.search(r"\bcontext\b", setup + started)
    context = f'context = multiprocessing.get_context("{recipe.start_method}")' if uses_context else ""
    finishers = [waker, *bystanders] if waker_starts else bystanders
    main = {
        "steps": "\n".join(filter(None, [wait.first, waker.first, context, setup])),
        "waker": started,
        "bystanders": paragraphs(*(each.start for each in bystanders)),
        "waiting_file": WAITING_FILE,
        "wait": piece(recipe.place.start),
        "finish": "\n".join(piece(each.finish) for each in finishers if each.finish),
    }
    sections = [
        *(piece(each.define) for each in recipe.ingredients(hung)),
        piece(LOOKUP) if access.lookup else "",
        piece(PARTNER) if partner else "",
        re.sub(r"\n{3,}", "\n\n", _fill(MAIN, main)),
        piece(ENTRY_WITH_PARTNER if partner else ENTRY),
    ]
    body = "\n\n\n".join(filter(None, sections))
    imports = "\n".join(f"import {module}" for module in sorted(set(MODULES.findall(body))))
    title = f"This is the {'hung twin' if hung else 'healthy job'} of seed {recipe.seed}."
    docstring = f'"""{title}\n\n{textwrap.fill(recipe.describe(hung), 116)}\n"""'
    return f"{docstring}\n\n{imports}\n\nQUIET_SECONDS = {0 if hung else quiet_seconds:g}\n\n\n{body}\n"


def _names(recipe, wake):
    """Return what each `$name` in the ingredients stands for."""
    access, it = recipe.access, {"it": recipe.wait.it}
    task, argument = _fill(access.task, it), _fill(access.argument, it)
    names = it | {
        "task": task,
        "args": f"({argument},)" if argument else "()",
        "call": f"{task}({argument})",
        "task_and_args": f"{task}, {argument}" if argument else task,
        "pause": "time.sleep(QUIET_SECONDS)" if "sleeps" in recipe.waker.traits else "",
        "lookup": _fill(access.lookup, it),
        "wait": recipe.wait.wait,
        "wake": wake,
    }
    return names | {"outside": _fill(recipe.waker.outside, names)}


def _fill(template, names):
    """Replace each `$name`. One that is alone on its line may stand for several lines, or for none."""
    lines = []
    for line in template.strip("\n").splitlines():
        if alone := re.fullmatch(r"( *)\$(\w+)", line):
            lines += textwrap.indent(names[alone[2]].strip("\n"), alone[1]).splitlines()
        else:
            lines.append(Template(line).substitute(names))
    return "\n".join(lines)
