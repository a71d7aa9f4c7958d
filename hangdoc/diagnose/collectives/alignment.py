"""Settle what one rank's record of a group leaves open, by the records of the other ranks."""

from msgspec.structs import replace

from hangdoc.model.collectives import Call, GroupRecord

EQUAL_INPUTS = ("allreduce", "broadcast", "reduce", "allgatherbase", "reducescatterbase")
"""The operations to which every rank must pass the same number of elements."""
NOT_COMPARED = ("", "coalesced", "send", "recv")


def sides_of(made: dict[int, Call]) -> dict[tuple[str, int | None], list[int]]:
    """Sort the ranks by what they called under one number. More than one side is a mismatch."""
    sides: dict[tuple[str, int | None], list[int]] = {}
    for rank, call in made.items():
        operation = call.operation.lower().replace("_", "")
        if operation not in NOT_COMPARED:
            sides.setdefault((operation, call.elements if operation in EQUAL_INPUTS else None), []).append(rank)
    return sides


def aligned(records: dict[int, GroupRecord]) -> dict[int, GroupRecord]:
    """Return the ranks' records of one group, such that an unfinished call is one in which the rank waits."""
    return _with_assumptions_checked(_without_destroyed_group(records))


def _without_destroyed_group(records: dict[int, GroupRecord]) -> dict[int, GroupRecord]:
    """Empty the record of a rank that has made no call in a new group, and so shows the old one of that name."""
    ends = {record.earlier_calls for record in records.values() if record.earlier_calls and _is_in_first_call(record)}
    return {
        rank: replace(record, calls=()) if _last_number(record) in ends and not _is_in_first_call(record) else record
        for rank, record in records.items()
    }


def _with_assumptions_checked(records: dict[int, GroupRecord]) -> dict[int, GroupRecord]:
    """Take a call that PyTorch does not follow to have finished if, and only if, every rank has made it."""
    unfollowed = {call.number for record in records.values() for call in record.calls if call.assumed}
    if not unfollowed:
        return records
    made_by_all = min(map(_last_number, records.values()))
    latest = {rank: call for rank, record in records.items() for call in record.calls if call.number == made_by_all}
    # Ranks that made different calls wait in them.
    finished_up_to = made_by_all - 1 if len(sides_of(latest)) > 1 else made_by_all

    def checked(call: Call, record: GroupRecord) -> Call:
        # A rank whose watchdog is busy with a later call cannot tell by itself that this one was never followed.
        if call.assumed or (call.number in unfollowed and not call.finished and call != record.calls[-1]):
            return replace(call, finished=call.number <= finished_up_to)
        return call

    return {
        rank: replace(record, calls=tuple(checked(call, record) for call in record.calls))
        for rank, record in records.items()
    }


def _is_in_first_call(record: GroupRecord) -> bool:
    if not record.calls or record.calls[0].number != 1:
        return False
    return not record.calls[0].finished or (record.calls[0].assumed and len(record.calls) == 1)


def _last_number(record: GroupRecord) -> int:
    return record.calls[-1].number if record.calls else 0
