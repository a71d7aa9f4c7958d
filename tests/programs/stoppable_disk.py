"""Mounts a small file system in memory on the folder that is named. While this process is stopped, it does not answer.

It speaks the kernel's FUSE protocol itself, caches nothing, and answers FLUSH, so that even a close waits for it.
"""

import ctypes
import errno
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, SETATTR, OPEN, READ, WRITE, RELEASE, FLUSH, INIT, CREATE = (
    1,
    2,
    3,
    4,
    14,
    15,
    16,
    18,
    25,
    26,
    35,
)
INTERRUPT, BATCH_FORGET = 36, 42
REQUEST = struct.Struct("<IIQQ16x")
ROOT, DIRECT_IO = 1, 1
nodes, contents = {}, {}


def attributes(node):
    size, mode = (0, 0o40777) if node == ROOT else (len(contents[node]), 0o100666)
    return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def entry(node):
    return struct.pack("<4Q2I", node, 0, 0, 0, 0, 0) + attributes(node)


def answer(operation, node, body):
    opened = struct.pack("<QII", 0, DIRECT_IO, 0)
    if operation == INIT:
        return struct.pack("<4I2HI40x", 7, 26, 0, 0, 0, 0, 1 << 16)
    if operation == LOOKUP:
        name = body.rstrip(b"\0")
        return entry(nodes[name]) if name in nodes else errno.ENOENT
    if operation == CREATE:
        node = nodes.setdefault(body[16:].rstrip(b"\0"), len(nodes) + 2)
        contents[node] = bytearray()
        return entry(node) + opened
    if operation in (GETATTR, SETATTR):
        return bytes(16) + attributes(node)
    if operation == READ:
        offset, size = struct.unpack_from("<8xQI", body)
        return bytes(contents[node][offset : offset + size])
    if operation == WRITE:
        offset, size = struct.unpack_from("<8xQI", body)
        contents[node][offset : offset + size] = body[40 : 40 + size]
        return struct.pack("<II", size, 0)
    return {OPEN: opened, FLUSH: b"", RELEASE: b""}.get(operation, errno.ENOSYS)


device = os.open("/dev/fuse", os.O_RDWR)
options = b"fd=%d,rootmode=40000,user_id=0,group_id=0" % device
libc = ctypes.CDLL(None, use_errno=True)
if libc.mount(b"disk", os.fsencode(sys.argv[1]), b"fuse", 0, options):
    sys.exit(f"cannot mount: {os.strerror(ctypes.get_errno())}")
print("mounted", flush=True)
while True:
    request = os.read(device, 1 << 17)
    _, operation, unique, node = REQUEST.unpack_from(request)
    if operation not in (FORGET, INTERRUPT, BATCH_FORGET):
        result = answer(operation, node, request[REQUEST.size :])
        error, data = (-result, b"") if isinstance(result, int) else (0, result)
        os.write(device, struct.pack("<IiQ", 16 + len(data), error, unique) + data)
