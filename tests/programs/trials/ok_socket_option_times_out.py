"""A blocking recv() has no timeout among its arguments and no sender. Its deadline is the option SO_RCVTIMEO."""

import socket
import struct

import stage

replies, silent_peer = socket.socketpair()
replies.setsockopt(
    socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", *divmod(int(stage.QUIET_SECONDS * 1e6), 10**6))
)
try:
    stage.quiet()
    replies.recv(1)
except BlockingIOError:
    print("There was no reply, so the defaults apply.")
