"""Read a dump of PyTorch's flight recorder, as a pickle or as JSON. No code in a pickle is run."""

import io
import json
import math
import os
import pickle
import re
from typing import NoReturn

import msgspec

from hangdoc.libraries.source_files import is_users_file
from hangdoc.model.collectives import Call, GroupRecord, RankRecord, kept_calls
from hangdoc.model.errors import HangdocError

LARGEST = 256 << 20
PICKLE = re.compile(rb"\x80[\x02-\x05]")
JSON = re.compile(rb'\s*\{\s*"(comm_lib_version|entries|nccl_comm_state|nccl_version|pg_config)"\s*:')


class Frame(msgspec.Struct):
    filename: str
    line: int


class Entry(msgspec.Struct):
    process_group: tuple[str, str]
    collective_seq_id: int
    profiling_name: str
    input_sizes: list[list[int]] = []
    retired: bool = False
    state: str = ""
    is_p2p: bool = False
    record_id: int = 0
    frames: list[Frame] = []


class Group(msgspec.Struct):
    ranks: str = "[]"


class Dump(msgspec.Struct):
    version: str
    entries: list[Entry] = []
    pg_config: dict[str, Group] = {}


class _OnlyData(pickle.Unpickler):
    """A pickle can call only what it has looked up here."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def is_dump(head: bytes) -> bool:
    return bool(PICKLE.match(head) or JSON.match(head))


def read_dump(data: bytes, name: str) -> RankRecord:
    """Return one rank's record. PyTorch gives the rank only at the end of the file's name."""
    try:
        content = _OnlyData(io.BytesIO(data)).load() if PICKLE.match(data) else json.loads(data)
        dump = msgspec.convert(content, Dump)
        members = {group: msgspec.json.decode(each.ranks, type=list[int]) for group, each in dump.pg_config.items()}
    except Exception as error:  # A damaged pickle can raise anything.
        raise HangdocError(f"{name} is no whole dump of PyTorch's flight recorder, from 2.4 on: {error}") from None
    rank = re.search(r"(\d{1,7})(\.[a-z]+)*$", os.path.basename(name))
    if not rank:
        raise HangdocError(f"{name} is a flight recorder's dump, whose name must end in its rank, as in trace_3")
    calls: dict[str, dict[int, Call]] = {}
    if not dump.entries or not dump.entries[0].record_id:  # Nothing has been overwritten.
        calls = {group: {} for group in members}
    for entry in dump.entries:
        if not entry.is_p2p:
            calls.setdefault(entry.process_group[0], {})[entry.collective_seq_id] = _call(entry)
    groups = (
        GroupRecord(group, kept_calls(list(own.values())), len(ranks) or None, _unless_all(ranks))
        for group, own in calls.items()
        for ranks in [members.get(group, [])]
    )
    frames = (frame for entry in dump.entries[-1:] for frame in entry.frames if is_users_file(frame.filename))
    line = next((f"{os.path.basename(frame.filename)}:{frame.line}" for frame in frames), "")
    return RankRecord(tuple(groups), int(rank[1]), line)


def _call(entry: Entry) -> Call:
    # gloo's state is always `scheduled`. NCCL retires a call that has timed out, and so only its state tells.
    backend, _, operation = entry.profiling_name.rpartition(":")
    finished = entry.retired if backend == "gloo" else entry.state == "completed"
    return Call(entry.collective_seq_id, operation, sum(map(math.prod, entry.input_sizes)), finished)


def _unless_all(ranks: list[int]) -> tuple[int, ...]:
    return () if ranks == list(range(len(ranks))) else tuple(ranks)
