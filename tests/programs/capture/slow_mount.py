"""slow_mount.py FOLDER SECONDS COMMAND...: run a command beside a FUSE mount that is slow to open its files.

Like the mounts of buckets, it fails a request with EINTR when the kernel says that the caller was interrupted. Every
name in it is an empty file. It prints "opening" when a wait of over a second begins.
It needs a mount namespace of its own.
"""

import ctypes
import errno
import os
import select
import struct
import subprocess
import sys
import threading
import time

LOOKUP, FORGET, GETATTR, OPEN, RELEASE, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 18, 26, 36, 42
REQUEST, ROOT, FILE, AN_HOUR = struct.Struct("<4xIQQ16x"), 1, 2, 3600
folder, delay, command = sys.argv[1], float(sys.argv[2]), sys.argv[3:]
device = os.open("/dev/fuse", os.O_RDWR)


def answer(request, body=b"", error=0):
    try:
        os.write(device, struct.pack("<IiQ", 16 + len(body), -error, request) + body)
    except FileNotFoundError:  # Its caller has gone.
        return


def attributes(node):
    return struct.pack("<Q52xII20x", node, 0o40755 if node == ROOT else 0o100644, 1)


def serve():
    opening = {}
    while True:
        for request, due in list(opening.items()):
            if due <= time.monotonic():
                del opening[request]
                answer(request, bytes(16))
        if not select.select([device], [], [], min(delay, 0.05) if opening else None)[0]:
            continue
        message = os.read(device, 1 << 20)
        operation, request, node = REQUEST.unpack_from(message)
        if operation == INIT:
            answer(request, struct.pack("<II12xI40x", 7, 28, 4096))
        elif operation == LOOKUP:
            answer(request, struct.pack("<Q8xQQ8x", FILE, AN_HOUR, AN_HOUR) + attributes(FILE))
        elif operation == GETATTR:
            answer(request, struct.pack("<Q8x", AN_HOUR) + attributes(node))
        elif operation == OPEN:
            opening[request] = time.monotonic() + delay
            if delay > 1:
                print("opening", flush=True)
        elif operation == INTERRUPT:
            (interrupted,) = struct.unpack_from("<Q", message, REQUEST.size)
            if opening.pop(interrupted, None):
                answer(interrupted, error=errno.EINTR)
        elif operation not in (FORGET, BATCH_FORGET):
            answer(request, error=0 if operation == RELEASE else errno.ENOSYS)


os.makedirs(folder, exist_ok=True)
options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
if ctypes.CDLL(None, use_errno=True).mount(b"slow", folder.encode(), b"fuse", 0, options.encode()):
    sys.exit(f"cannot mount {folder}: {os.strerror(ctypes.get_errno())}")
threading.Thread(target=serve, daemon=True).start()
sys.exit(subprocess.call(command))
