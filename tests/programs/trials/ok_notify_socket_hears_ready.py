"""The job reads a datagram socket that has no peer. Its child finds the address in NOTIFY_SOCKET once it is ready."""

import os
import socket
import subprocess
import sys

import stage

SERVICE = """
import os, socket, sys, time
time.sleep(float(sys.argv[1]))
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
"""

notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
notices.bind("notify")
environment = dict(os.environ, NOTIFY_SOCKET="notify")
service = subprocess.Popen([sys.executable, "-c", SERVICE, str(stage.QUIET_SECONDS)], env=environment)
stage.quiet()
assert notices.recv(64) == b"READY=1"
service.wait()
