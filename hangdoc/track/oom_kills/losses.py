"""The processes that a job has lost, and what is known of those that were killed."""

from collections.abc import Collection, Mapping, Sequence

from hangdoc.capture.clock import Clock
from hangdoc.model.memory import OomEvent
from hangdoc.model.snapshot import Event, Kill
from hangdoc.track.oom_kills.attribution import KILLED, Departure, Kills
from hangdoc.track.oom_kills.last_stacks import LastStacks
from hangdoc.track.tracked_process import Member


class Losses:
    def __init__(self, root: int, clock: Clock, launched: bool) -> None:
        self._root, self._kills, self._last_stacks = root, Kills(root, clock, launched), LastStacks(clock)

    @property
    def latest(self) -> float:
        return self._kills.latest

    def note_pulse(self, members: Collection[Member]) -> None:
        self._kills.poll()
        self._last_stacks.note_use(sum(member.pulse.resident for member in members), self._kills.limit, members)

    def note_look(self, members: Mapping[int, Member]) -> None:
        self._last_stacks.forget_all_but(members)
        for member in members.values():
            if member.look:
                self._last_stacks.note_look(member.look.process)

    def locate(self, pids: Collection[int]) -> None:
        self._kills.locate(pids)

    def note_gone(self, gone: Collection[Member], others: Collection[Member]) -> None:
        if not gone:
            return
        self._kills.recount()
        most = max(member.pulse.last_resident for member in (*gone, *others))
        for member in gone:
            pid, name, pulse = member.identity.pid, member.process(curves=False).name, member.pulse
            self._kills.note_gone(Departure(pid, name, pulse, self._last_stacks.of(pid), pulse.last_resident == most))

    def note_deaths(self, history: Sequence[Event]) -> None:
        """Of processes too short-lived to have been members as well."""
        self._note_unseen([event.pid for event in history if event.status == KILLED and event.age == 0])

    def note_end(self) -> None:
        self._note_unseen([self._root])

    def kills(
        self, history: Sequence[Event], logged: Sequence[Sequence[OomEvent]], status: int | None
    ) -> tuple[Kill, ...]:
        rumoured = status == 128 - KILLED or any(event.severity == "kill" for events in logged for event in events)
        return self._kills.found([event for event in history if event.kind == "death"], status, rumoured)

    def _note_unseen(self, pids: list[int]) -> None:
        if pids:
            self._kills.recount()
        for pid in pids:
            self._kills.note_gone(Departure(pid))
