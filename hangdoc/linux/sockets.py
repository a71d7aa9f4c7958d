"""Ask the kernel, as `ss` does, who is at the other end of each socket and how many bytes it has moved."""

import ctypes
import os
import socket
import struct
import threading
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from hangdoc.linux import procfs
from hangdoc.linux.system_calls import PIDFD_GETFD, PIDFD_OPEN, libc, syscall

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST = 4, 20, 0x301
NLMSG_ERROR, NLMSG_DONE = 2, 3
CLONE_NEWNET = 0x4000_0000
TIME_WAIT, CLOSE, CLOSE_WAIT, LISTEN = 6, 7, 8, 10
STATES = 0xFFF & ~(1 << TIME_WAIT)
INET_DIAG_INFO, UNIX_DIAG_PEER, UDIAG_SHOW_PEER = 2, 2, 4
HEADER = struct.Struct("=IHHII")
INET_MESSAGE = struct.Struct("=xBxx2s2s16s16s12x4xI8xI")  # state, ports, addresses, queue, inode
UNIX_MESSAGE = struct.Struct("=xxBxI8x")  # state, inode
TCP_INFO = struct.Struct("=44xI4xI64xQQ")  # tcpi_last_data_sent and _recv, tcpi_bytes_acked and _received
IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


class Socket(NamedTuple):
    listens: bool
    peer: int | None
    """The inode of the other end, if that is in the same network namespace."""
    moved: int | None = None
    """Bytes sent and received. Known for TCP only, as are the fields below."""
    ends: tuple[tuple[bytes, int], tuple[bytes, int]] | None = None
    """Its own address and port, and its peer's."""
    closed: bool = False
    queued: int = 0
    """For a listener, the connections that have yet to be accepted."""
    heard: float | None = None
    """Seconds since it last received data, if it has."""
    spoke: float | None = None
    """Seconds since it last sent data, if it has. Both count in the kernel's ticks of up to 10 ms."""


def read_sockets(pid: int, names: Iterable[str]) -> dict[int, Socket]:
    """Return the TCP and Unix sockets of a process's network that have these names in /proc, by inode.

    There are fewer where the kernel will not say.
    """
    wanted = {int(name[len("socket:[") : -1]) for name in names if name.startswith("socket:[")}
    found: dict[int, Socket] = {}
    with suppress(OSError), _netlink_in_namespace_of(pid) as netlink:
        netlink.settimeout(2)
        found.update(_tcp_sockets(netlink, wanted))
        found.update(each for each in _unix_sockets(netlink) if each[0] in wanted)
    return found


def connections_opened(pid: int) -> tuple[int, int]:
    """Return how many TCP connections have been opened from the process's whole network namespace, and to it."""
    rows = [line.split() for line in procfs.text(f"/proc/{pid}/net/snmp").splitlines() if line.startswith("Tcp:")]
    counts = dict(zip(*rows, strict=False)) if len(rows) == 2 else {}
    return int(counts.get("ActiveOpens", 0)), int(counts.get("PassiveOpens", 0))


def has_timeout(pid: int, fd: int, writing: bool) -> bool | None:
    """Whether a blocking call on this socket gives up by itself. None where that cannot be read."""
    with suppress(OSError), open(syscall(PIDFD_OPEN, pid, 0), "rb", buffering=0) as process:
        # Wrapping the copy in a Python socket could change its blocking mode, which it shares with the job.
        copy = syscall(PIDFD_GETFD, process.fileno(), fd, 0)
        timeout, size = ctypes.create_string_buffer(b"\1", 16), ctypes.c_int(16)
        option = socket.SO_SNDTIMEO if writing else socket.SO_RCVTIMEO
        libc.getsockopt(copy, socket.SOL_SOCKET, option, timeout, ctypes.byref(size))
        os.close(copy)
        return any(timeout.raw)
    return None


def _netlink_in_namespace_of(pid: int) -> socket.socket:
    namespace = f"/proc/{pid}/ns/net"
    if procfs.link(namespace) == procfs.link("/proc/self/ns/net"):
        return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG)
    opened: list[socket.socket] = []

    def open_there() -> None:
        with suppress(OSError), open(namespace, "rb") as file:
            if libc.setns(file.fileno(), CLONE_NEWNET) == 0:
                opened.append(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG))

    # setns moves only the calling thread, and a socket stays in the namespace where it was made.
    visitor = threading.Thread(target=open_there)
    visitor.start()
    visitor.join()
    if not opened:
        raise PermissionError(f"cannot enter {namespace}")
    return opened[0]


def _tcp_sockets(netlink: socket.socket, wanted: Container[int]) -> Iterator[tuple[int, Socket]]:
    inodes, rows = {}, []
    for family in (socket.AF_INET, socket.AF_INET6):
        request = struct.pack("=BBBxI48x", family, socket.IPPROTO_TCP, 1 << INET_DIAG_INFO - 1, STATES)
        for message in _dump(netlink, request):
            state, port, peer_port, address, peer_address, queue, inode = INET_MESSAGE.unpack_from(message)
            ends = _end(address, port), _end(peer_address, peer_port)
            inodes[ends] = inode
            if inode in wanted:
                rows.append((inode, state, ends, queue, _attribute(message[INET_MESSAGE.size :], INET_DIAG_INFO)))
    for inode, state, (near, far), queue, info in rows:
        listens, peer = state == LISTEN, inodes.get((far, near)) or None
        moved, heard, spoke = _traffic(info)
        yield (
            inode,
            Socket(listens, peer, moved, (near, far), state in (CLOSE, CLOSE_WAIT), queue * listens, heard, spoke),
        )


def _end(address: bytes, port: bytes) -> tuple[bytes, int]:
    return address[12:] + bytes(12) if address.startswith(IPV4_IN_IPV6) else address, int.from_bytes(port, "big")


def _traffic(info: bytes) -> tuple[int | None, float | None, float | None]:
    if len(info) < TCP_INFO.size:
        return None, None, None
    since_sent, since_received, sent, received = TCP_INFO.unpack_from(info)
    # The opening and the closing of a connection each count as a byte.
    heard, spoke = since_received / 1000 if received > 1 else None, since_sent / 1000 if sent > 1 else None
    return sent + received, heard, spoke


def _unix_sockets(netlink: socket.socket) -> Iterator[tuple[int, Socket]]:
    for message in _dump(netlink, struct.pack("=BBxxIII8x", socket.AF_UNIX, 0, STATES, 0, UDIAG_SHOW_PEER)):
        state, inode = UNIX_MESSAGE.unpack_from(message)
        peer = int.from_bytes(_attribute(message[UNIX_MESSAGE.size :], UNIX_DIAG_PEER), "little")
        yield inode, Socket(state == LISTEN, peer or None)


def _dump(netlink: socket.socket, request: bytes) -> Iterator[bytes]:
    netlink.send(HEADER.pack(HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, DUMP_REQUEST, 0, os.getpid()) + request)
    while True:
        data, offset = netlink.recv(1 << 16), 0
        while offset < len(data):
            size, kind, *_ = HEADER.unpack_from(data, offset)
            if kind in (NLMSG_ERROR, NLMSG_DONE):
                return
            yield data[offset + HEADER.size : offset + size]
            offset += size + 3 & ~3


def _attribute(data: bytes, wanted: int) -> bytes:
    offset = 0
    while offset + 4 <= len(data):
        size, kind = struct.unpack_from("=HH", data, offset)
        if kind == wanted:
            return data[offset + 4 : offset + size]
        offset += max(4, size + 3 & ~3)
    return b""
