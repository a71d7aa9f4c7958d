"""Lay the chain of waits out as cards in a column, with arrows from each waiter to what it waits for."""

import textwrap
from typing import NamedTuple

from hangdoc.model.diagnosis import Incident, Link
from hangdoc.model.snapshot import Thread
from hangdoc.report import summary

WIDTH, LEFT, CARD_WIDTH = 600, 40, 500
LINE, PADDING, GAP = 18, 12, 34
COLUMNS = 62
MOST_CARDS = 8
# Any thread of the process could end one of these.
_OWNERLESS = ("lock", "futex", "semaphore")


class Card(NamedTuple):
    position: int
    top: int
    height: int
    lines: list[tuple[str, str]]
    """The style and the text of each line."""
    at_fault: bool


class Arrow(NamedTuple):
    path: str
    style: str


class Picture(NamedTuple):
    height: int
    cards: list[Card]
    arrows: list[Arrow]
    hidden: int


def picture(incident: Incident) -> Picture:
    diagnosis = incident.diagnosis
    links = diagnosis.chain[:MOST_CARDS]
    culprits = [culprit for finding in diagnosis.findings[:1] for culprit in finding.culprits]
    # Among ranks, the first is the line of those that wait, and the fault lies with the others.
    blamed = {(c.file, c.line) for c in (culprits[1:] if diagnosis.ranks and culprits[1:] else culprits[:1])}
    cards, top = [], 4
    for position, link in enumerate(links):
        lines = [("who", summary.clip(summary.link_name(link), COLUMNS - 4))]
        for style, text in (("where", link.where), ("waits", link.waits)):
            lines += [(style, line) for line in textwrap.wrap(summary.clip(text, 400), COLUMNS, max_lines=3)]
        at_fault = link.in_ring or bool(link.culprit and (link.culprit.file, link.culprit.line) in blamed)
        cards.append(Card(position, top, len(lines) * LINE + 2 * PADDING - 4, lines, at_fault))
        top += cards[-1].height + GAP
    arrows = [Arrow(_path(cards[one], cards[other]), style) for one, other, style in _edges(incident, links)]
    hidden = diagnosis.folded + sum(link.alike for link in diagnosis.chain[MOST_CARDS:])
    return Picture(top - GAP + 4, cards, arrows, hidden)


def _edges(incident: Incident, links: tuple[Link, ...]) -> list[tuple[int, int, str]]:
    threads: dict[int | None, Thread] = {t.tid: t for process in incident.snapshot.processes for t in process.threads}
    # A card also stands for the threads that share its stack.
    by_frames = {threads[link.tid].frames: index for index, link in enumerate(links) if link.tid in threads}
    by_id = {link.tid: index for index, link in enumerate(links)}
    edges = []
    for index, link in enumerate(links):
        awaited = (by_id.get(tid, by_frames.get(threads[tid].frames)) for tid in link.awaits if tid in threads)
        for other in dict.fromkeys(other for other in awaited if other is not None):
            edges.append((index, other, "ring" if link.in_ring and links[other].in_ring else "known"))
    first = threads.get(links[0].tid) if links and incident.snapshot.live else None
    if first and first.wait.kind in _OWNERLESS and not links[0].awaits:
        near = [i for i, link in enumerate(links) if i and (link.pid == links[0].pid or incident.diagnosis.ranks)]
        edges += [(0, other, "possible") for other in near[:3]]
    return edges


def _path(one: Card, other: Card) -> str:
    distance = other.position - one.position
    if distance == 1:
        return f"M{LEFT + CARD_WIDTH // 2} {one.top + one.height}V{other.top - 3}"
    start, end = one.top + one.height // 2 + 12, other.top + other.height // 2 - 12
    side, outward = (LEFT, -1) if distance > 0 else (LEFT + CARD_WIDTH, 1)
    bulge = side + outward * (50 if distance > 0 else min(76, 58 - 6 * distance))
    return f"M{side} {start}C{bulge} {start} {bulge} {end} {side + 3 * outward} {end}"
