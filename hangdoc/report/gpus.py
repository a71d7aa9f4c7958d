"""The machine's GPUs and their driver's errors, in words."""

from hangdoc.diagnose.collectives.logged import xid_words
from hangdoc.formats.units import format_duration, format_size
from hangdoc.model.snapshot import Card, Snapshot

MOST_CARDS = 16
MOST_ERRORS = 8


def lines(snapshot: Snapshot) -> list[str]:
    found = [f"{index}: {_card(card)}" for index, card in enumerate(snapshot.cards[:MOST_CARDS])]
    for error in [line for line in snapshot.hang_lines if line.id == "xid"][-MOST_ERRORS:]:
        found.append(xid_words(error) + ("" if error.age is None else f", {format_duration(error.age)} ago"))
    return found


def _card(card: Card) -> str:
    if not card.total_bytes:
        return "it could not be read"
    parts = [card.name, f"{format_size(card.used_bytes)} of {format_size(card.total_bytes)}"]
    if card.utilisation is not None:
        parts.append(f"{card.utilisation}% busy")
    if card.watts is not None:
        parts.append(f"{card.watts} W" + (f" of {card.limit_watts} W" if card.limit_watts else ""))
    return ", ".join(parts)
