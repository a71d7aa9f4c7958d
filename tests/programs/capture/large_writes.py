"""Computes for a moment and writes a large block to a pipe, again and again, while a child counts what arrives.

It prints "ready" and its PID, and when its input ends, the bytes that it meant to write and those that arrived.
"""

import os
import select
import subprocess
import time

BLOCK = bytes(300_000)
counter = subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
meant = 0
print("ready", os.getpid(), flush=True)
while not select.select([0], [], [], 0)[0]:
    until = time.thread_time() + 0.003
    while time.thread_time() < until:
        pass
    os.write(counter.stdin.fileno(), BLOCK)  # As under `python -u`, nothing looks at the result.
    meant += len(BLOCK)
print(meant, int(counter.communicate()[0]))
