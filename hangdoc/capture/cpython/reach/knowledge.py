"""Load what is known about the standard library, whose YAML file explains each field, and about other libraries."""

from functools import cache
from pathlib import Path

from msgspec.structs import asdict, replace

from hangdoc.capture.cpython.reach import nodes
from hangdoc.formats.yaml_file import load_own
from hangdoc.libraries.known import libraries
from hangdoc.libraries.schema import ReachFacts

EFFECTS = {
    "signals": nodes.SIGNALS,
    "starts_programs": nodes.STARTS_PROGRAMS,
    "raises": nodes.RAISES,
    "exits": nodes.EXITS,
    "raw_descriptors": nodes.RAW_DESCRIPTORS,
    "any_name": nodes.ANY_NAME,
    "anything": nodes.ANYTHING,
}


class Knowledge(ReachFacts, frozen=True):
    effects: dict[str, frozenset[str]]
    wraps_descriptors: frozenset[str]
    effects_of_names: dict[str, frozenset[str]]
    registries: dict[str, list[str]]
    uses: dict[str, list[str]]
    interrupts: frozenset[str]
    handler_getters: frozenset[str]
    used_by_threads: list[str]
    called_from_c: list[str]
    private_globals: frozenset[str]
    containers: frozenset[str]
    inert_modules: frozenset[str]
    printers: list[str]
    ignored_attributes: dict[str, list[str]]
    ignored_members: frozenset[str]
    pickling_methods: frozenset[str]
    filed_by_package: dict[str, str]
    descriptor_attributes: dict[str, str]
    starters: dict[str, str]
    waited_through: frozenset[str]
    plain_types: frozenset[str]
    counting_classes: frozenset[str]
    counts: frozenset[str]
    constant_classes: frozenset[str]
    without_buffers: frozenset[str]


@cache
def knowledge() -> Knowledge:
    """Return the table, which is read once."""
    known = load_own(Path(__file__).with_name("standard_library.yaml"), Knowledge)
    for library in libraries():
        known = replace(known, **{name: getattr(known, name) | more for name, more in asdict(library.reach).items()})
    return known
