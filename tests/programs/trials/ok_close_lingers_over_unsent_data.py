"""close() blocks on a connection whose other end the job holds and never reads, until SO_LINGER runs out."""

import contextlib
import math
import socket
import struct

import stage

collector = socket.create_server(("127.0.0.1", 0))
upload = socket.create_connection(collector.getsockname())
unread, _ = collector.accept()
upload.setblocking(False)
with contextlib.suppress(BlockingIOError):
    while True:
        upload.send(bytes(65536))
upload.setblocking(True)
upload.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, math.ceil(stage.QUIET_SECONDS)))
stage.quiet()
upload.close()
