"""What a job has left behind, in words."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from hangdoc.formats.units import format_size, plural
from hangdoc.model.leftovers import Leftover

MOST_PIDS = 8
MOST_KINDS = 12


def sentence(leftovers: Sequence[Leftover], action: str) -> str:
    """`action` says what becomes of those that can never go on."""
    stuck = [each for each in leftovers if each.can_never_go_on]
    others = [each for each in leftovers if not each.can_never_go_on]
    parts = []
    if stuck:
        parts.append(f"{_counted(stuck)} can never go on{f'; {action}' if action else ''}.")
    if others:
        parts.append(f"{_counted(others)} may go on, and {'is' if len(others) == 1 else 'are'} left alone.")
    return " ".join(parts)


def lines(leftovers: Sequence[Leftover], name: Callable[[tuple[str, ...]], str]) -> list[str]:
    """Return two lines for each kind of leftover, the stuck first. `name` shortens a command."""
    kinds: dict[Leftover, list[Leftover]] = {}
    for each in sorted(leftovers, key=lambda each: not each.can_never_go_on):
        kinds.setdefault(replace(each, pid=0, gpu_bytes=None), []).append(each)
    found = []
    for kind, members in list(kinds.items())[:MOST_KINDS]:
        state = "goes on once those have ended" if kind.follows else kind.verdict
        found.append(f"{name(kind.command)} ({_pids(members)}): {state}")
        found.append(f"  {kind.where}: {kind.waits}" if kind.where else f"  {kind.waits}")
    if len(kinds) > MOST_KINDS:
        found.append("The others are in the JSON.")
    return found


def _counted(leftovers: Sequence[Leftover]) -> str:
    held = sum(each.gpu_bytes or 0 for each in leftovers)
    memory = f", with {format_size(held)} of GPU memory" if held else ""
    return f"{plural(len(leftovers), 'process')} ({_pids(leftovers)}{memory})"


def _pids(leftovers: Sequence[Leftover]) -> str:
    more = f" and {len(leftovers) - MOST_PIDS} more" if len(leftovers) > MOST_PIDS else ""
    return f"pid {', '.join(str(each.pid) for each in leftovers[:MOST_PIDS])}{more}"
