"""Compare the ranks' calls by their sequence numbers, and say who waits for whom."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from hangdoc.diagnose.collectives.advice import Fault, surest
from hangdoc.diagnose.collectives.alignment import aligned, sides_of
from hangdoc.diagnose.threads.ranks import spans
from hangdoc.model.collectives import Call, GroupRecord, RankRecord, Transfer

MOST_CLAUSES = 4
DEFAULT_GROUPS = ("", "0")
ABSENCES = ("rank-never-called", "transfer-unmatched")


@dataclass
class Ranks:
    """All that is known of a job's ranks, by their numbers."""

    records: Mapping[int, RankRecord]
    places: Mapping[int, str] = field(default_factory=dict)
    """Words that say where a rank is, such as `is at train.py:88`."""
    dead: Collection[int] = ()
    numbered: bool = True
    """If not, PIDs stand for the ranks."""

    def name(self, ranks: Collection[int]) -> str:
        one, many = ("rank", "ranks") if self.numbered else ("process", "processes")
        return f"{many if len(ranks) > 1 else one} {spans(list(ranks))}"


def join(ranks: Ranks) -> Fault | None:
    """Return what holds up the collectives, or None if no rank waits in one."""
    groups: dict[tuple[str, str], dict[int, GroupRecord]] = {}
    for rank, record in ranks.records.items():
        for group in record.groups:
            groups.setdefault((group.backend, group.name), {})[rank] = group
    groups = {key: aligned(records) for key, records in groups.items()}
    waiting_in: dict[int, str] = {}
    for records in groups.values():
        for rank, group in records.items():
            if call := group.waiting_in:
                waiting_in.setdefault(rank, _call(call, group.name))
            elif group.transfers:
                waiting_in.setdefault(rank, _transfer(group.transfers[0]))
    faults = []
    for (_, name), records in groups.items():
        joined = _Group(ranks, name, records, waiting_in)
        faults += [fault for fault in (joined.fault(), joined.unmatched_transfer()) if fault]
    # A rank that is late for one call because it waits in another is a victim of that other.
    first_hand = [fault for fault in faults if fault.id not in ABSENCES or not waiting_in.keys() >= set(fault.ranks)]
    return surest(first_hand or faults)


class _Group:
    def __init__(self, ranks: Ranks, name: str, records: dict[int, GroupRecord], waiting_in: dict[int, str]) -> None:
        self._ranks, self._name, self._records, self._waiting_in = ranks, name, records, waiting_in

    def fault(self) -> Fault | None:
        ranks, records = self._ranks, self._records
        pending = {rank: call for rank, record in records.items() if (call := record.waiting_in)}
        if not pending:
            return None
        finished = {call.number for record in records.values() for call in record.calls if call.finished}
        # gloo marks a call as finished only a moment after its caller has gone on to the next.
        lagging = {
            rank for rank, call in pending.items() if call.number in finished and call != records[rank].calls[-1]
        }
        number = min(call.number for rank, call in pending.items() if rank not in lagging or lagging == set(pending))
        made = {rank: call for rank, record in records.items() for call in record.calls if call.number == number}
        waiters = [rank for rank, call in made.items() if not call.finished]
        waits = f"{ranks.name(waiters)} wait{'s' * (len(waiters) == 1)} in {_call(made[waiters[0]], self._name)}"
        members = next((record.ranks for record in records.values() if record.size), ()) if ranks.numbered else ()
        unheard = [rank for rank in members if rank not in records]
        if dead := [rank for rank in unheard if rank in ranks.dead]:
            return Fault("rank-died", tuple(dead), f"{waits}; {ranks.name(dead)} died")
        if mismatch := self._mismatch(made):
            return mismatch
        if behind := [rank for rank, record in records.items() if not record.calls or record.calls[-1].number < number]:
            elsewhere = [rank for rank in behind if rank not in self._waiting_in]
            return Fault("rank-never-called", tuple(elsewhere or behind), f"{waits}; {self._whereabouts(behind)}")
        if unheard:
            return Fault("rank-silent", tuple(unheard), f"{waits}; there is no record of {ranks.name(unheard)}")
        if past := [rank for rank in records if rank not in waiters]:
            waits += f"; {ranks.name(past)} got past it"
        is_whole = members and (ranks.numbered or len(records) == len(members))
        return Fault("all-in-collective" if is_whole else "collective-timed-out", (), waits)

    def unmatched_transfer(self) -> Fault | None:
        """Return the ranks that have no receive under way for another's send, or no send for its receive."""
        ranks, records = self._ranks, self._records
        unmatched = []
        for rank, record in records.items() if ranks.numbered else ():
            for transfer in record.transfers:
                counterpart = Transfer("recv" if transfer.operation == "send" else "send", rank)
                if transfer.peer not in records or counterpart not in records[transfer.peer].transfers:
                    unmatched.append((rank, transfer))
        peers = sorted({transfer.peer for _, transfer in unmatched})
        dead = [peer for peer in peers if peer in ranks.dead]
        heard = [peer for peer in peers if peer in ranks.records]
        absent = dead or [peer for peer in heard if peer not in self._waiting_in] or heard
        if not absent:
            return None
        waits = [f"rank {rank} waits in {_transfer(each)}" for rank, each in unmatched if each.peer in absent]
        clauses = waits[:MOST_CLAUSES]
        if dead:
            return Fault("rank-died", tuple(dead), "; ".join([*clauses, f"{ranks.name(dead)} died"]))
        for peer in absent[:MOST_CLAUSES]:
            if peer not in self._waiting_in and peer in ranks.places:
                clauses.append(f"rank {peer} {ranks.places[peer]}")
        return Fault("transfer-unmatched", tuple(absent), "; ".join(clauses))

    def _mismatch(self, made: dict[int, Call]) -> Fault | None:
        alike = sides_of(made)
        if len(alike) < 2:
            return None
        sides = sorted(alike.values(), key=len, reverse=True)
        with_sizes = len({operation for operation, _ in alike}) < len(alike)
        clauses = []
        for side in sides[:MOST_CLAUSES]:
            call = made[side[0]]
            size = f" on {call.elements:,} elements" if with_sizes and call.elements is not None else ""
            place = self._ranks.places.get(side[0], "") if len(side) == 1 else ""
            words = f"{self._ranks.name(side)} called {_call(call, self._name)}{size}"
            clauses.append(f"{words}, and {place}" if place else words)
        odd = [rank for side in sides if len(side) < len(sides[0]) for rank in side]
        return Fault("collective-mismatch", tuple(odd), "; ".join(clauses))

    def _whereabouts(self, behind: list[int]) -> str:
        alike: dict[tuple[str, str], list[int]] = {}
        for rank in behind:
            calls = self._records[rank].calls
            done = f"finished {calls[-1].number}" if calls else "made no call in that group"
            place = f"is in {self._waiting_in[rank]}" if rank in self._waiting_in else self._ranks.places.get(rank, "")
            alike.setdefault((done, place), []).append(rank)
        clauses = []
        for (done, place), ranks in list(alike.items())[:MOST_CLAUSES]:
            place = place.replace("is ", "are ", 1) if len(ranks) > 1 else place
            clauses.append(", and ".join(filter(None, (f"{self._ranks.name(ranks)} {done}", place))))
        return "; ".join(clauses)


def _call(call: Call, group: str) -> str:
    where = "" if group in DEFAULT_GROUPS else f" of group {group}"
    return f"{call.operation or 'collective'} {call.number}{where}"


def _transfer(transfer: Transfer) -> str:
    return f"{transfer.operation} {'to' if transfer.operation == 'send' else 'from'} rank {transfer.peer}"
