"""The allocation listing as lines of text: what was alive, and how much of the memory in use that explains."""

from hangdoc.formats.units import format_size
from hangdoc.model.memory import Holding, Listing, OomEvent

GROUPS = {"weights": "weights", "optimiser": "optimiser state", "others": "others"}
IN_THE_PROCESS = ("host", "CPU:0", "")
SMALLEST, SMALLEST_SHARE = 16 << 10, 0.002
"""A row is shown only if it holds this many bytes, and this share of all that was found."""


def section(listing: Listing, event: OomEvent) -> tuple[str, list[str]]:
    title, shown = _worth_showing(listing)
    lines = _table([row for group in GROUPS for row in shown if row.group == group])
    if listing.partial:
        lines.append("There were too many objects to see them all in time.")
    return title, [*lines, *_account(listing, event)]


def largest(listing: Listing, most: int) -> tuple[str, list[str]]:
    """Return the section's title with only its largest rows."""
    title, shown = _worth_showing(listing)
    return title, _table(sorted(shown, key=lambda row: -row.bytes)[:most])


def _worth_showing(listing: Listing) -> tuple[str, list[Holding]]:
    sums = {group: sum(total.bytes for total in listing.totals if total.group == group) for group in GROUPS}
    held = ", ".join(f"{GROUPS[group]} {format_size(size)}" for group, size in sums.items() if size)
    when = "as it exited" if listing.at_exit else "when it failed"
    title = f"Alive in process {listing.pid} {when}: {held or 'no variable, tensor or array'}"
    shown = [row for row in listing.largest if row.bytes >= max(SMALLEST, SMALLEST_SHARE * sum(sums.values()))]
    return title, shown


def _table(holdings: list[Holding]) -> list[str]:
    rows = list(map(_cells, holdings))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].rjust(widths[0]), *map(str.ljust, row[1:-1], widths[1:]), row[-1]]).rstrip() for row in rows
    ]


def _cells(row: Holding) -> tuple[str, ...]:
    kind = row.dtype + ("[…]" if row.shape is None else str(list(row.shape)))
    kind = f"{row.count} x {kind}" if row.count > 1 else kind
    return format_size(row.bytes), GROUPS[row.group], row.device, kind, row.name or "(no name)"


def _account(listing: Listing, event: OomEvent) -> list[str]:
    devices: tuple[str, ...]
    if event.in_use_bytes is not None and event.device and not event.own_limit:
        devices, used = (event.device,), event.in_use_bytes
        whole = f"{format_size(used)} that the allocator had in use on {event.device}"
        rest = "a running step's activations and gradients, workspaces and padding"
    elif event.device and event.device not in IN_THE_PROCESS:
        found = sum(total.bytes for total in listing.totals if total.device == event.device)
        return [f"{format_size(found)} is on {event.device}. The allocator's own figure was not in the job's output."]
    elif listing.resident_bytes is not None:
        devices, used = IN_THE_PROCESS, listing.resident_bytes
        whole, rest = f"{format_size(used)} that the process had resident", "libraries, their buffers and other objects"
    else:
        return []
    found = sum(total.bytes for total in listing.totals if total.device in devices)
    if not found:
        return [f"Unaccounted for: all of the {whole}."]
    if found > used:
        return [
            f"They add up to {format_size(found)}, more than the {whole}: some share memory or have not touched it."
        ]
    return [
        f"They explain {format_size(found)} of the {whole}.",
        f"Unaccounted for: {format_size(used - found)} ({rest}).",
    ]
