"""The machine's GPUs and their driver's errors, in words."""

from collections.abc import Sequence

from hangdoc.diagnose.collectives.logged import xid_words
from hangdoc.formats.units import format_duration, format_size, plural
from hangdoc.model.leftovers import GpuHolder
from hangdoc.model.snapshot import Card, Snapshot

MOST_CARDS = 16
MOST_ERRORS = 8
MOST_HOLDERS = 8


def lines(snapshot: Snapshot) -> list[str]:
    found = [f"{index}: {_card(card)}" for index, card in enumerate(snapshot.cards[:MOST_CARDS])]
    for error in [line for line in snapshot.hang_lines if line.id == "xid"][-MOST_ERRORS:]:
        found.append(xid_words(error) + ("" if error.age is None else f", {format_duration(error.age)} ago"))
    return found


def holders(others: Sequence[GpuHolder]) -> tuple[str, list[str]]:
    """Return a headline that names the first of these, which is the largest, and a line for each of the rest."""
    first, *rest = others
    more = [f"And {plural(len(others) - MOST_HOLDERS, 'smaller one')}"] if len(others) > MOST_HOLDERS else []
    return _holder(first), [*map(_holder, rest[: MOST_HOLDERS - 1]), *more]


def _holder(holder: GpuHolder) -> str:
    holds = f"holds {format_size(holder.bytes)} on card {holder.card}"
    if holder.running_for is None:
        return f"Process {holder.pid} {holds}. It cannot be seen from here; in a container, it may be the job itself"
    age = format_duration(holder.running_for)
    return f"Process {holder.pid} ({holder.name}), which is not the job's and has run for {age}, {holds}"


def _card(card: Card) -> str:
    if not card.total_bytes:
        return "it could not be read"
    parts = [card.name, f"{format_size(card.used_bytes)} of {format_size(card.total_bytes)}"]
    if card.utilisation is not None:
        parts.append(f"{card.utilisation}% busy")
    if card.watts is not None:
        parts.append(f"{card.watts} W" + (f" of {card.limit_watts} W" if card.limit_watts else ""))
    return ", ".join(parts)
