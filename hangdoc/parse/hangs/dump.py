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
from hangdoc.model.collectives import RankRecord
from hangdoc.model.errors import HangdocError
from hangdoc.parse.hangs.entries import Entry, group_records

LARGEST = 256 << 20
PICKLE = re.compile(rb"\x80[\x02-\x05]")
JSON = re.compile(rb'\s*\{\s*"(comm_lib_version|entries|nccl_comm_state|nccl_version|pg_config)"\s*:')


class Frame(msgspec.Struct):
    filename: str
    line: int


class DumpedEntry(msgspec.Struct):
    process_group: tuple[str, str]
    collective_seq_id: int
    profiling_name: str
    pg_id: int = 0
    p2p_seq_id: int = 0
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
    entries: list[DumpedEntry] = []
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
    is_whole = not dump.entries or not dump.entries[0].record_id
    groups = group_records([_entry(each) for each in dump.entries], members, (), is_whole)
    frames = (frame for entry in dump.entries[-1:] for frame in entry.frames if is_users_file(frame.filename))
    line = next((f"{os.path.basename(frame.filename)}:{frame.line}" for frame in frames), "")
    return RankRecord(tuple(groups), int(rank[1]), line)


def _entry(dumped: DumpedEntry) -> Entry:
    # gloo's state is always `scheduled`. NCCL retires a call that has timed out, and so only its state tells.
    is_gloos = dumped.profiling_name.startswith("gloo:")
    return Entry(
        group_id=dumped.pg_id,
        group=dumped.process_group[0],
        number=dumped.collective_seq_id,
        transfer_number=dumped.p2p_seq_id,
        title=dumped.profiling_name,
        is_transfer=dumped.is_p2p,
        finished=dumped.retired if is_gloos else dumped.state == "completed",
        count_elements=lambda: sum(map(math.prod, dumped.input_sizes)),
    )
