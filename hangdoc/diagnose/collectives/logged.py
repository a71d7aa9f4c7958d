"""Find the family of a hang and the rank at fault in the lines that the ranks have logged."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from hangdoc.diagnose.collectives.advice import Fault, advice, surest
from hangdoc.diagnose.collectives.join import MOST_CLAUSES, Ranks, join
from hangdoc.model.collectives import Call, GroupRecord, HangLine, RankRecord
from hangdoc.parse.hangs.log import known

STOPPING_XIDS = {
    8: "the GPU stopped processing",
    48: "an uncorrectable memory error",
    62: "its microcontroller halted",
    74: "an error on NVLink",
    79: "the card has fallen off the bus",
    95: "an uncontained memory error",
    109: "a context switch timed out",
    119: "a call to its firmware timed out",
    120: "an error in its firmware",
}
"""The others are mostly a program's own errors, which raise an exception, or are harmless."""
OPERATIONS = {"ALLREDUCE": "all_reduce", "ALLGATHER": "all_gather", "ALLTOALL": "all_to_all"}


def logged_fault(lines: Sequence[HangLine]) -> Fault | None:
    findings = {name: name for name, entry in advice().items() if entry.guessed}
    findings |= {message.id: message.finding for message in known().messages}
    by_finding: dict[str, list[HangLine]] = {}
    for line in lines:
        by_finding.setdefault(findings.get(line.id, ""), []).append(line)
    by_finding.pop("", None)
    faults = [*_of_sequence_numbers(by_finding.pop("joined", [])), *_of_xids(by_finding.pop("xid", []))]
    for name, own in by_finding.items():
        about_itself = name in ("watchdog-stuck", "gil-not-acquired")
        ranks = {rank for line in own for rank in ([line.rank] if about_itself else line.named) if rank is not None}
        faults.append(Fault(name, tuple(sorted(ranks))))
    # A watchdog also counts as stuck while it ends a rank whose collective has timed out.
    if any(line.id == "nccl-timeout" for line in lines):
        faults = [fault for fault in faults if fault.id not in ("watchdog-stuck", "gil-not-acquired")]
    return surest(faults)


def xid_words(line: HangLine) -> str:
    meaning = STOPPING_XIDS.get(line.number or 0)
    return f"Xid {line.number} on {line.group}" + (f": {meaning}" if meaning else "")


def _of_xids(lines: Iterable[HangLine]) -> Iterator[Fault]:
    return (Fault("xid", (), xid_words(line)) for line in lines if line.number in STOPPING_XIDS)


def _of_sequence_numbers(lines: list[HangLine]) -> Iterator[Fault]:
    if any(line.enqueued is None or line.id == "nccl-dump-signal" for line in lines):
        yield Fault("collective-timed-out")
    yield from _of_sizes(lines)
    by_rank: dict[int, list[HangLine]] = {}
    for line in lines:
        if line.rank is not None:
            by_rank.setdefault(line.rank, []).append(line)
    group_at = _groups_by_number(lines)
    groups = {rank: _groups(own, group_at) for rank, own in by_rank.items()}
    # A log does not say how many ranks there are, but the default group has every one up to the highest that spoke.
    names = {group.name for own in groups.values() for group in own}
    size = max(groups, default=0) + 1
    if names <= {"0"} and 2 * len(groups) > size > 1:
        groups = {rank: [replace(group, size=size) for group in own] for rank, own in groups.items()}
    if fault := join(Ranks({rank: RankRecord(tuple(own)) for rank, own in groups.items()})):
        numbers = {call.number for own in groups.values() for group in own if (call := group.waiting_in)}
        # Without more, ranks that spoke alike may be a part of the job, and different numbers those of other groups.
        is_proof = fault.id != "all-in-collective" and (fault.id != "rank-silent" or len(numbers) == 1)
        yield fault if is_proof else Fault("collective-timed-out", (), fault.detail.partition(";")[0])


def _of_sizes(lines: list[HangLine]) -> Iterator[Fault]:
    """Yield a fault if the ranks that timed out in one batch of collectives gave it different numbers of elements."""
    batches = [line for line in lines if line.operation == "COALESCED" and line.rank is not None]
    # A batch of sends and receives has no size of its own, and prints 0 or 2**64 - 1, which is not read.
    sizes = {line.rank: line.elements for line in batches if line.elements}
    if len({(line.group, line.number) for line in batches}) == 1 and len(set(sizes.values())) > 1:
        alike = {size: [rank or 0 for rank in sizes if sizes[rank] == size] for size in sizes.values()}
        clauses = (
            f"{Ranks({}).name(ranks)} called coalesced {batches[0].number} on {size:,} elements"
            for size, ranks in list(alike.items())[:MOST_CLAUSES]
        )
        yield Fault("collective-mismatch", (), "; ".join(clauses))


def _groups_by_number(lines: list[HangLine]) -> dict[int | None, str]:
    """Return the group that waits at each sequence number, where the ranks that name a group agree on one."""
    named: dict[int, set[str]] = {}
    for line in lines:
        if line.group and line.enqueued is not None and line.completed is not None and line.enqueued > line.completed:
            named.setdefault(max(line.completed, 0) + 1, set()).add(line.group)
    return {number: names.pop() for number, names in named.items() if len(names) == 1}


def _groups(lines: list[HangLine], group_at: dict[int | None, str]) -> list[GroupRecord]:
    """Return one rank's record. A timeout that names no group belongs to the one whose numbers it lies between."""
    timeouts = [line for line in lines if line.number is not None]
    groups: dict[str, GroupRecord] = {}
    for line in lines:
        if line.enqueued is not None and line.completed is not None:
            pending = range(max(line.completed, 0) + 1, line.enqueued + 1)
            own = [each for each in timeouts if (each.number or 0) in pending]
            timeouts = [each for each in timeouts if each not in own]
            if own or pending:
                calls = [_call(own[0]) if own else Call(pending[0])]
            else:
                calls = [Call(line.enqueued, finished=True)] if line.enqueued > 0 else []
            groups[line.group or "0"] = GroupRecord(line.group or "0", tuple(calls))
    for line in timeouts:
        name = line.group or group_at.get(line.number, "0")
        groups[name] = GroupRecord(name, (_call(line),))
    return list(groups.values())


def _call(line: HangLine) -> Call:
    return Call(line.number or 0, OPERATIONS.get(line.operation, line.operation.lower().strip("_")), line.elements)
