"""Compare profiles: in which lines a thread's time goes, and in which more of it goes than did before."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hangdoc.diagnose.threads.roles import Role, Roles, knowledge
from hangdoc.diagnose.threads.stacks import COMPREHENSIONS, Stacks, users_frames
from hangdoc.libraries.source_files import is_standard_file, is_users_file
from hangdoc.model.snapshot import Frame, Process, Profile, Share, Thread

MOST = 0.5
BUSIER = 0.25
"""A worker that the user's own code has started is at fault if a function's share of its time has risen by this."""
WAITS = ("/threading.py", "/queue.py", "/selectors.py", "/multiprocessing/", "/concurrent/futures/")


class Hotspot(NamedTuple):
    line: Frame
    share: float
    """The share of the added time that is in that line's function, or in what it calls."""
    stack: tuple[Frame, ...]
    """The stack through that line that has gained most."""


def lines_of(stack: Sequence[Frame]) -> list[Frame]:
    """Return the frames by which a stack is named, innermost first: the user's, if it has any."""
    own = [frame for frame in users_frames(stack) if frame.function not in (*COMPREHENSIONS, "<genexpr>")]
    return own or [frame for frame in stack if not is_standard_file(frame.file or "")] or list(stack)


def by_line(shares: Iterable[Share]) -> dict[Frame, float]:
    found: dict[Frame, float] = defaultdict(float)
    for each in shares:
        found[lines_of(each.frames)[0]] += each.share
    return dict(found)


def hotspot(after: Iterable[Share], before: Iterable[Share] = (), weight: float = 0.0) -> Hotspot | None:
    """Return the innermost function that has most of the added time. `weight` is a step's old time over its new one."""
    added: dict[tuple[Frame, ...], float] = defaultdict(float)
    for shares, factor in ((after, 1.0), (before, -weight)):
        for each in shares:
            added[each.frames] += factor * each.share
    functions: dict[tuple[str | None, str], dict[Frame, float]] = defaultdict(lambda: defaultdict(float))
    depths = {}
    for stack, gain in added.items():
        # Of a function that calls itself, the innermost line counts.
        named = {(line.file, line.function): (depth, line) for depth, line in enumerate(reversed(lines_of(stack)))}
        for function, (depth, line) in named.items():
            functions[function][line] += gain
            depths[function] = depth
    total = sum(added.values())
    if total <= 0:
        return None
    gains = {function: sum(lines.values()) / total for function, lines in functions.items()}
    function = max(gains, key=lambda each: (gains[each] > MOST and depths[each] + 1, gains[each]))
    line = max(functions[function], key=lambda each: functions[function][each])
    stack = max((stack for stack in added if line in stack), key=lambda each: added[each])
    return Hotspot(line, min(1.0, gains[function]), stack)


def main_hotspot(process: Process) -> Hotspot | None:
    """Return where the main thread's added time goes, or all its time if its steps have not become longer."""
    slowdown, after = process.pace and process.pace.slowdown, process.profile.main if process.profile else ()
    if not (slowdown and slowdown.usual):
        return hotspot(after)
    return hotspot(after, slowdown.usual.main, slowdown.before / slowdown.after)


def workers_at_fault(process: Process) -> Hotspot | None:
    """If the main thread's time goes in a wait, return the function of the threads or processes that it waits for."""
    profile, waiting = process.profile, main_hotspot(process)
    if not (profile and waiting) or profile.running > MOST or not _may_wait(waiting.stack[0]):
        return None
    if "collective" in _roles(process, waiting.stack):
        return None
    slowdown = process.pace and process.pace.slowdown
    before = (slowdown and slowdown.usual) or Profile(0, ())

    def share_of(line: Frame, shares: Iterable[Share]) -> float:
        return sum(each.share for each in shares if lines_of(each.frames)[0].function == line.function)

    working = [each for each in profile.workers if not _is_a_wait(each.frames[0])]
    # A heartbeat is in its function all the time, as it was before. A loader may be too, but a library has called it.
    busier = [
        each
        for each in working
        if before.samples
        and share_of(line := lines_of(each.frames)[0], working) - share_of(line, before.workers) >= BUSIER
    ]
    candidates = busier or [each for each in working if _is_called_by_a_library(each.frames)]
    return hotspot(candidates) if sum(each.share for each in candidates) >= MOST else None


def roles_at(process: Process, line: Frame) -> frozenset[Role]:
    """Return the roles that the main thread mostly has while it is at this line."""
    stacks = (each.frames for each in (process.profile.main if process.profile else ()))
    return _roles(process, next(stack for stack in stacks if lines_of(stack)[0] == line))


def _roles(process: Process, stack: tuple[Frame, ...]) -> frozenset[Role]:
    """Return the roles of what the stack's innermost line has called."""
    inside = stack[: stack.index(lines_of(stack)[0]) + 1]
    stacks = Stacks([inside], knowledge().plumbing)
    return Roles(stacks).of(process, Thread(process.pid, inside), stacks.each[0])


def _is_a_wait(frame: Frame) -> bool:
    return is_standard_file(frame.file or "") and any(part in (frame.file or "") for part in WAITS)


def _may_wait(frame: Frame) -> bool:
    return _is_a_wait(frame) or not (is_users_file(frame.file or "") or is_standard_file(frame.file or ""))


def _is_called_by_a_library(stack: tuple[Frame, ...]) -> bool:
    caller = stack[-1].file or ""
    return not (is_users_file(caller) or caller.endswith(("/threading.py", "/multiprocessing/process.py")))
