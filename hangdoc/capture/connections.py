"""The sockets that lead out of a watched tree, in terms by which another machine can find their other ends."""

from collections.abc import Collection

import msgspec

from hangdoc.capture import ranks
from hangdoc.capture.sharing import Sharing
from hangdoc.linux import procfs
from hangdoc.linux.sockets import read_sockets

IPV6_LOOPBACK = bytes(15) + b"\1"


class Connection(msgspec.Struct, frozen=True, array_like=True):
    pid: int
    name: str
    near: str = ""
    far: str = ""
    harmless: bool = False
    """Whether it is closed, or leads to the launcher or its store, which take no part in a collective."""


def outside_connections(pids: Collection[int], root: int) -> list[Connection]:
    sharing, above = Sharing(pids, None), [f"/proc/{stat.pid}/fd" for stat in procfs.ancestry(root)[1:] if stat.pid > 1]
    launchers = {procfs.link(f"{folder}/{fd}") for folder in above for fd in procfs.numbers(folder)}
    found = []
    for pid in pids:
        names = [channel.name for channel in sharing.sockets(pid) if channel.kind == "socket" and channel.outside]
        sockets = read_sockets(pid, names) if names else {}
        here = f"{ranks.machine()} {procfs.link(f'/proc/{pid}/ns/net')} "
        store_port = procfs.environment(pid).get("MASTER_PORT")
        for name in names:
            socket = sockets.get(int(name[len("socket:[") : -1]))
            to_launcher = bool(socket and f"socket:[{socket.peer}]" in launchers)
            if not socket or not socket.ends:
                found.append(Connection(pid, name, harmless=to_launcher))
                continue
            near, far = (
                f"{here if address[0] == 127 or address == IPV6_LOOPBACK else ''}{address.hex()}:{port}"
                for address, port in socket.ends
            )
            harmless = to_launcher or socket.closed or str(socket.ends[1][1]) == store_port
            found.append(Connection(pid, name, near, far, harmless))
    return found
