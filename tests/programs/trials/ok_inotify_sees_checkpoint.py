"""An evaluator reads an inotify descriptor. The trainer, a child that shares no descriptor with it, writes a file."""

import ctypes
import os
import subprocess

import stage

IN_CLOSE_WRITE = 8

libc = ctypes.CDLL(None)
os.mkdir("checkpoints")
changes = libc.inotify_init1(os.O_CLOEXEC)
assert libc.inotify_add_watch(changes, b"checkpoints", IN_CLOSE_WRITE) >= 0
trainer = subprocess.Popen(["sh", "-c", f"sleep {stage.QUIET_SECONDS}; echo weights > checkpoints/first"])
stage.quiet()
assert b"first" in os.read(changes, 4096)
trainer.wait()
