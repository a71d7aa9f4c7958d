"""Turn what the ranks show into a finding, with the words of `advice.yaml`."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from hangdoc.formats.yaml_file import load_own
from hangdoc.model.culprit import Culprit
from hangdoc.model.diagnosis import Certainty, Finding


class Advice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    family: str
    summary: str
    remedy: str
    unnamed: str = ""
    """The summary where neither a rank nor any detail is known."""
    certainty: Certainty = "matched"
    links: tuple[str, ...] = ()
    guessed: bool = False
    """Whether it comes of `parse.guess`, so that any finding in the stacks is better."""


class Fault(NamedTuple):
    id: str
    ranks: tuple[int, ...] = ()
    """The ranks at fault."""
    detail: str = ""


@cache
def advice() -> dict[str, Advice]:
    return load_own(Path(__file__).with_name("advice.yaml"), dict[str, Advice])


def surest(faults: list[Fault]) -> Fault | None:
    order = list(advice())
    return min(faults, key=lambda fault: (order.index(fault.id), not fault.ranks, not fault.detail), default=None)


def finding(fault: Fault, names: str, culprits: tuple[Culprit, ...] = ()) -> Finding:
    """`names` are the words for the ranks at fault."""
    entry = advice()[fault.id]
    template = entry.summary if fault.ranks or fault.detail else entry.unnamed or entry.summary
    text = template.format(ranks=names, detail=fault.detail)
    summary = text[0].upper() + text[1:]
    return Finding(fault.id, entry.family, entry.certainty, summary, entry.remedy, entry.links, culprits)
