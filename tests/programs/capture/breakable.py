"""Threads that write, read sockets and wait in calls that a stop can break, and that retry none of them.

It prints "ready" and its PID, and when its input ends, the rounds of each thread and every result that was not as
expected. An argument is a file to open again and again.
"""

import ctypes
import errno
import json
import os
import select
import socket
import struct
import sys
import threading
import time
from collections import Counter

libc = ctypes.CDLL(None, use_errno=True)
rounds, surprises = Counter(), Counter()
room, BLOCK = ctypes.create_string_buffer(1 << 12), bytes(range(256)) * 16
brief, endless = struct.pack("ll", 0, 2_000_000), struct.pack("ll", 86_400, 0)
poller, no_signals, take = select.epoll(), bytes(128), struct.pack("Hhh", 0, -1, 0)
semaphore = libc.semget(0, 1, 0o600)
(reader, writer), (near, far), (silent, _) = os.pipe(), socket.socketpair(), socket.socketpair()
for end in (near, silent):
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, endless)


def checked(result):
    return errno.errorcode[ctypes.get_errno()] if result < 0 else result


def pass_on():
    time.sleep(0.002)
    return far.send(os.read(reader, len(BLOCK)))


def receive():
    return checked(libc.recv(near.fileno(), room, len(BLOCK), socket.MSG_WAITALL)), room.raw == BLOCK


def open_and_close():
    descriptor = libc.open(sys.argv[1].encode(), os.O_RDONLY)
    return checked(descriptor if descriptor < 0 else libc.close(descriptor))


CALLS = {
    "write": (lambda: checked(libc.write(writer, BLOCK, len(BLOCK))), len(BLOCK)),
    "pass on": (pass_on, len(BLOCK)),
    "recv": (receive, (len(BLOCK), True)),
    "epoll_wait": (lambda: checked(libc.epoll_wait(poller.fileno(), bytes(16), 1, 2)), 0),
    "sigtimedwait": (lambda: checked(libc.sigtimedwait(no_signals, None, brief)), "EAGAIN"),
    "semtimedop": (lambda: checked(libc.semtimedop(semaphore, take, 1, brief)), "EAGAIN"),
    "sleep": (lambda: checked(libc.nanosleep(brief, None)), 0),
    "poll": (lambda: checked(libc.poll(None, 0, 2)), 0),
    "select": (lambda: checked(libc.pselect(0, None, None, None, brief, None)), 0),
    "futex": (lambda: threading.Event().wait(0.002), False),
    "endless read": (lambda: checked(libc.read(os.pipe()[0], bytes(8), 1)), None),
    "endless pause": (lambda: checked(libc.pause()), None),
    "endless recv": (lambda: checked(libc.recv(silent.fileno(), bytes(8), 1, 0)), None),
    "endless epoll_wait": (lambda: checked(libc.epoll_wait(poller.fileno(), bytes(16), 1, -1)), None),
    "endless semop": (lambda: checked(libc.semop(semaphore, take, 1)), None),
}
if sys.argv[1:]:
    CALLS["open"] = (open_and_close, 0)


def repeat(name, call, expected):
    while True:
        result = call()
        rounds[name] += 1
        if result != expected:
            surprises[f"{name}: {result}"] += 1


for name, (call, expected) in CALLS.items():
    threading.Thread(target=repeat, args=(name, call, expected), daemon=True).start()
print("ready", os.getpid(), flush=True)
sys.stdin.read()
print(json.dumps([dict(rounds), dict(surprises)]), flush=True)
os._exit(0)
