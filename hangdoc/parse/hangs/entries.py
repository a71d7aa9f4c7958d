"""Work out a rank's calls from the entries of one flight recorder, whether they were read from memory or from a dump.

An entry is not a call. These facts are from ProcessGroupNCCL.cpp:

- A batch has an entry for each part, which never finishes, and a last one for the whole. They share their numbers.
- The last entry of a batch of sends and receives passes for a collective, with the number of the one before it.
- Only the watchdog marks an entry as finished. It is not given what a CUDA graph captures, nor a call whose launch
  blocks, and under TORCH_NCCL_BLOCKING_WAIT there is no watchdog.
- Once the default group is destroyed, new groups take the old names and count from one. Only their ids are new.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from hangdoc.model.collectives import Call, GroupRecord, Transfer, kept_calls

DEFAULT_GROUP = "0"
PEER = re.compile(r"(->|<-)(\d{1,7})$", re.ASCII)
"""The end of a title such as `nccl:send 0->1` or `nccl:recv 0<-1`, where ranks are counted within the group."""


class Entry(NamedTuple):
    group_id: int
    """It counts the groups that this process has made, so it may differ between ranks."""
    group: str
    number: int
    transfer_number: int
    title: str
    is_transfer: bool
    finished: bool
    count_elements: Callable[[], int]
    """It may have to read memory, and so is called only for the calls that are kept."""


def group_records(
    entries: Sequence[Entry], members: Mapping[str, list[int]], idle: Collection[int], is_whole: bool, backend: str = ""
) -> list[GroupRecord]:
    """Return a record of each group that has not been destroyed.

    `idle` has the ids of the groups whose watchdog waits for nothing. `is_whole` says that no entry has been
    overwritten, so that a group without entries has had no call.
    """
    by_name: dict[str, dict[int, list[Entry]]] = {name: {} for name in members} if is_whole else {}
    for entry in entries:
        by_name.setdefault(entry.group, {}).setdefault(entry.group_id, []).append(entry)
    first_living_id = max(by_name.get(DEFAULT_GROUP, ()), default=0)
    records = []
    for name, by_id in by_name.items():
        ranks = members.get(name, [])
        record = GroupRecord(name, (), len(ranks) or None, _unless_all(ranks), backend)
        ids = sorted(by_id)
        if ids and ids[-1] >= first_living_id:
            launches = _launches(by_id[ids[-1]])
            record = replace(
                record,
                calls=_calls(launches, ids[-1] in idle),
                transfers=_transfers(launches, ids[-1] in idle, ranks),
                earlier_calls=by_id[ids[-2]][-1].number if len(ids) > 1 else 0,
            )
        records.append(record)
    return records


def _launches(entries: list[Entry]) -> list[list[Entry]]:
    """Return the entries of each batch or single call. The first says what was called, and the last if it finished."""
    return [list(parts) for _, parts in groupby(entries, lambda entry: (entry.number, entry.transfer_number))]


def _calls(launches: list[list[Entry]], is_idle: bool) -> tuple[Call, ...]:
    calls: dict[int, Call] = {}
    first_entries: dict[int, Entry] = {}
    later_finished, is_unfollowed = False, is_idle
    for parts in reversed(launches):
        first, finished = parts[0], parts[-1].finished
        is_unfollowed &= not finished
        if not first.is_transfer:
            # NCCL runs a group's collectives in order, while gloo has several threads for them.
            assumed = not finished and (is_unfollowed or (later_finished and first.title.startswith("nccl:")))
            calls[first.number] = Call(first.number, finished=finished or assumed, assumed=assumed)
            first_entries[first.number] = first
            later_finished |= finished
    kept = []
    for call in kept_calls(list(reversed(calls.values()))):
        entry = first_entries[call.number]
        kept.append(replace(call, operation=entry.title.rpartition(":")[2], elements=entry.count_elements()))
    return tuple(kept)


def _transfers(launches: list[list[Entry]], is_idle: bool, ranks: list[int]) -> tuple[Transfer, ...]:
    """Return the sends and receives that are under way, oldest first."""
    under_way: dict[Transfer, None] = {}
    followed = len(launches)
    while is_idle and followed and not launches[followed - 1][-1].finished:
        followed -= 1
    for parts in launches[:followed]:
        for found in filter(None, (PEER.search(part.title) for part in parts if part.is_transfer)):
            if int(found[2]) < len(ranks):
                transfer = Transfer("send" if found[1] == "->" else "recv", ranks[int(found[2])])
                if parts[-1].finished:  # Those of one kind and one peer finish in order.
                    under_way.pop(transfer, None)
                else:
                    under_way[transfer] = None
    return tuple(under_way)


def _unless_all(ranks: list[int]) -> tuple[int, ...]:
    return () if ranks == list(range(len(ranks))) else tuple(ranks)
