"""What a job's processes share with each other and with the outside: pipes, sockets, file locks and memory."""

import math
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from hangdoc.linux import procfs
from hangdoc.linux.sockets import Socket, read_sockets
from hangdoc.model.snapshot import Channel, Clients

TERMINALS = ("/dev/tty", "/dev/pts/", "/dev/console")
DEVICES = {
    "accelerator": ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/accel", "/dev/vfio/", "/dev/dxg", "/dev/neuron"),
    "foreign": ("/dev/kfd", "/dev/accel", "/dev/vfio/", "/dev/neuron"),
    "infiniband": ("/dev/infiniband/", "/dev/cxi", "/dev/hfi1"),
}


class Sharing:
    """The descriptors and mappings of a job's processes, valid for one look.

    `parent` is the unwatched process above the job, which may hold what the job inherited.
    """

    def __init__(self, pids: Iterable[int], parent: int | None) -> None:
        self.watched = frozenset(pids)
        self._everyone = sorted(self.watched | ({parent} if parent else set()))
        self.descriptors = {
            pid: {fd: procfs.link(f"/proc/{pid}/fd/{fd}") for fd in procfs.numbers(f"/proc/{pid}/fd")}
            for pid in self._everyone
        }
        self._holders: dict[str, list[tuple[int, int]]] = {}
        for pid, descriptors in self.descriptors.items():
            for fd, target in descriptors.items():
                self._holders.setdefault(target, []).append((pid, fd))
        self._spaces: dict[int, procfs.AddressSpace] = {}
        self._pipe_ends: dict[tuple[str, int], set[int]] = {}

    def space(self, pid: int) -> procfs.AddressSpace:
        if pid not in self._spaces:
            self._spaces[pid] = procfs.AddressSpace(pid)
        return self._spaces[pid]

    def devices(self, pid: int) -> tuple[str, ...]:
        targets = self.descriptors[pid].values()
        found = [kind for kind, prefixes in DEVICES.items() if any(t.startswith(prefixes) for t in targets)]
        # Any maker's card can be behind /dev/dri, and NVIDIA's is always used through a file of its own as well.
        is_nvidias = any(target.startswith(("/dev/nvidia", "/dev/dxg")) for target in targets)
        return tuple(dict.fromkeys([*found, "foreign"] if "accelerator" in found and not is_nvidias else found))

    def channel(self, pid: int, fd: int, writing: bool) -> Channel:
        """Return what a thread waits on, with every watched process that holds its other end or may be about to."""
        channel = self._channel(pid, fd, writing)
        if channel.kind in ("pipe", "socket", "event") and not channel.outside:
            ends = [end for end in self._holders.get(channel.far, ()) if end != (pid, fd) or channel.kind == "event"]
            own = [number for holder, number in ends if holder == pid and not writing]
            channel = replace(
                channel,
                peers=tuple(sorted({*channel.peers, *self._about_to_receive})),
                self_pipe=any(_writes_without_blocking(pid, number) for number in own),
                output=any(holder != pid and number in (1, 2) for holder, number in ends),
            )
        if fd == 0 and channel.outside and not writing:
            return Channel("stdin", channel.name, channel.peers, outside=True)
        return channel

    def _channel(self, pid: int, fd: int, writing: bool) -> Channel:
        target = self.descriptors[pid].get(fd, "")
        if target.startswith("pipe:"):
            holders = self._pipe_end(target, stat.S_IRUSR if writing else stat.S_IWUSR)
            return Channel("pipe", target, *self._split(holders), far=target)
        if target.startswith("socket:"):
            return self._socket_channel(target)
        if target.startswith(TERMINALS):
            return Channel("terminal", target, outside=True)
        if "[eventfd]" in target:
            peers, outside = self._split(self._event_holders(pid, fd))
            return Channel("event", target, peers, outside or any(map(self._lends_events, peers)), far=target)
        if "[timerfd]" in target:
            return Channel("timer", target)
        if "pidfd" in target:
            child = int(procfs.fields(f"/proc/{pid}/fdinfo/{fd}").get("Pid", 0))
            return Channel("process", target, *self._split({child}))
        return Channel("other", target, outside=True)

    def sockets(self, pid: int) -> list[Channel]:
        """Return a process's sockets, apart from standard streams, which may lead to a journal or a remote shell."""
        targets = (target for fd, target in self.descriptors[pid].items() if fd > 2 and target.startswith("socket:"))
        return [self._socket_channel(target) for target in targets]

    def clients(self, sockets: list[Channel]) -> Clients | None:
        """Return how these sockets of one process stand with its clients, or None if it has none."""
        accepted = [self._sockets[each.name] for each in sockets if each.client]
        queued = sum(self._sockets[each.name].queued for each in sockets if each.kind == "listener")
        if not (accepted or queued):
            return None
        ages = [(each.heard, math.inf if each.spoke is None else each.spoke) for each in accepted]
        waited = [heard for heard, spoke in ages if heard is not None and heard < spoke]
        answered = sum(heard is None or spoke < heard for heard, spoke in ages)
        return Clients(len(accepted), answered, len(waited), max(waited, default=0.0), queued)

    def socket_bytes(self, pid: int) -> dict[str, int]:
        """Return the bytes that each of a process's TCP sockets has moved, apart from those connected to itself."""
        own = set(self.descriptors[pid].values())
        found = ((target, self._sockets.get(target)) for target in own if target.startswith("socket:"))
        return {t: k.moved for t, k in found if k and k.moved is not None and f"socket:[{k.peer}]" not in own}

    def memory_peers(self, mapping: procfs.Mapping) -> tuple[tuple[int, ...], bool]:
        file = (mapping.device, mapping.inode)
        return self._split(
            {pid for pid in self._everyone if any((m.device, m.inode) == file for m in self.space(pid).mappings)}
        )

    def lock_peers(self, pid: int) -> tuple[tuple[int, ...], bool]:
        """Return the watched holders of the file locks that a process waits for, and whether there are others."""
        rows = [line.split()[1:] for line in procfs.text("/proc/locks").splitlines()]
        files = {row[5] for row in rows if row[0] == "->" and row[4] == str(pid)}
        held = {tuple(row) for row in rows if row[0] != "->" and row[4] in files}
        # A lock belongs to an open file, which forks share. Only fdinfo shows every process that has it.
        holders = {holder for lock in held for holder in self._lock_holders.get(lock, {0})}
        takers = {int(lock[3]) for lock in held}
        return self._split(holders | {taker for taker in takers if procfs.stat(taker)})

    def _split(self, pids: set[int]) -> tuple[tuple[int, ...], bool]:
        """Return the watched PIDs among these, and whether any is unwatched, as one must be if none was found."""
        return tuple(sorted(pids & self.watched)), not pids or not pids <= self.watched

    def _pipe_end(self, target: str, mode: int) -> set[int]:
        if (target, mode) not in self._pipe_ends:
            holders = self._pipe_ends[target, mode] = set()
            for pid, fd in self._holders[target]:
                with suppress(OSError):
                    if os.lstat(f"/proc/{pid}/fd/{fd}").st_mode & mode:
                        holders.add(pid)
        return self._pipe_ends[target, mode]

    def _event_holders(self, pid: int, fd: int) -> set[int]:
        """Return who holds this event descriptor. Before Linux 5.2 all look alike, and all holders are given."""
        return {
            other for other, number in self._event_ids if self._event_ids[other, number] == self._event_ids[pid, fd]
        }

    def _lends_events(self, pid: int) -> bool:
        """Return whether the process may have asked the kernel or a driver to write to its event descriptors."""
        if self.devices(pid) or any("[io_uring]" in target for target in self.descriptors[pid].values()):
            return True
        return any(mapping.path.startswith(("/[aio]", "anon_inode:[io_uring]")) for mapping in self.space(pid).mappings)

    def _socket_channel(self, target: str) -> Channel:
        known = self._sockets.get(target)
        if known and known.listens:
            return Channel("listener", target, outside=True)
        far = f"socket:[{known.peer}]" if known and known.peer else ""
        peers, outside = self._split({pid for pid, _ in self._holders.get(far, [])})
        metered = not outside or bool(known and known.moved is not None)
        accepted = bool(known and known.ends and known.ends[0][1] in self._ports)
        closed = bool(known and known.closed)
        return Channel("socket", target, peers, outside, metered, far, closed=closed, client=accepted and outside)

    @cached_property
    def _ports(self) -> set[int]:
        """The TCP ports on which the job listens."""
        return {each.ends[0][1] for each in self._sockets.values() if each.listens and each.ends}

    @cached_property
    def _event_ids(self) -> dict[tuple[int, int], str | None]:
        places = self._holders.get("anon_inode:[eventfd]", ())
        return {(pid, fd): procfs.fields(f"/proc/{pid}/fdinfo/{fd}").get("eventfd-id") for pid, fd in places}

    @cached_property
    def _about_to_receive(self) -> set[int]:
        """The watched processes to which descriptors have been sent, and that have yet to take them from the socket."""
        found: set[int] = set()
        for target, places in self._holders.items():
            if target.startswith("socket:") and (known := self._sockets.get(target)) and known.moved is None:
                pid, fd = places[0]
                if procfs.fields(f"/proc/{pid}/fdinfo/{fd}").get("scm_fds", "0") != "0":
                    found.update(holder for holder, _ in places)
        return found & self.watched

    @cached_property
    def _sockets(self) -> dict[str, Socket]:
        namespaces = {procfs.link(f"/proc/{pid}/ns/net"): pid for pid in self.watched}
        own = [target for pid in self.watched for target in self.descriptors[pid].values()]
        found = (each for pid in namespaces.values() for each in read_sockets(pid, own).items())
        return {f"socket:[{inode}]": socket for inode, socket in found}

    @cached_property
    def _lock_holders(self) -> dict[tuple[str, ...], set[int]]:
        holders: dict[tuple[str, ...], set[int]] = {}
        for target, places in self._holders.items():
            for pid, fd in places if target.startswith("/") else ():
                for line in procfs.text(f"/proc/{pid}/fdinfo/{fd}").splitlines():
                    if line.startswith("lock:"):
                        holders.setdefault(tuple(line.split()[2:]), set()).add(pid)
        return holders


def _writes_without_blocking(pid: int, fd: int) -> bool:
    flags = int(procfs.fields(f"/proc/{pid}/fdinfo/{fd}").get("flags", "0"), 8)
    return bool(flags & os.O_NONBLOCK) and flags & os.O_ACCMODE != os.O_RDONLY
