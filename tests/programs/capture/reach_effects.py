"""Threads blocked in each kind of wait, threads that hold the kernel's things, and signal handlers.

The program prints, as JSON, the id of each thread and the numbers that the test should find.
"""

import _thread
import asyncio
import concurrent.futures
import fcntl
import gc
import importlib
import json
import logging
import multiprocessing
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
import types

threads, tids, facts = {}, {}, {}


def start(name, target, *args):
    before = set(os.listdir("/proc/self/task"))
    threads[name] = threading.Thread(target=target, args=args, daemon=True)
    threads[name].start()
    (tid,) = set(os.listdir("/proc/self/task")) - before
    tids[name] = int(tid)


def park(*held):
    time.sleep(3600)


def later(name, action):
    start(name, lambda: (park(), action()))


def waits(name, awaited, wait):
    start("waits for " + name, wait, awaited)
    start("holds " + name, park, awaited)


def locked(lock):
    lock.acquire()
    return lock


def wait_on_condition(condition):
    with condition:
        condition.wait()


def library(source):
    """Return a module that looks installed."""
    module = sys.modules["installed"] = types.ModuleType("installed")
    module.__file__ = "/site-packages/installed.py"
    exec(compile(source, module.__file__, "exec"), vars(module))
    return module


context = multiprocessing.get_context("fork")
pool = context.Pool(1)
process = context.Process(target=park, daemon=True)
process.start()
child = subprocess.Popen(["sleep", "3600"])
loop = asyncio.new_event_loop()
pending = loop.create_future()
semaphore = context.Semaphore(0)
connection, other_connection = context.Pipe()
near, far = socket.socketpair()

waits("lock", locked(threading.Lock()), lambda lock: lock.acquire())
waits("rlock", locked(threading.RLock()), lambda lock: lock.acquire())
waits("condition", threading.Condition(), wait_on_condition)
waits("semaphore", threading.Semaphore(0), lambda it: it.acquire())
waits("barrier", threading.Barrier(2), lambda it: it.wait())
waits("queue", queue.Queue(), lambda it: it.get())
waits("simple queue", getattr(queue, "SimpleQueue", queue.Queue)(), lambda it: it.get())
waits("future", concurrent.futures.Future(), lambda it: it.result())
waits("futures", concurrent.futures.Future(), lambda it: concurrent.futures.wait([it]))
waits("completion", concurrent.futures.Future(), lambda it: next(concurrent.futures.as_completed([it])))
waits("result", pool.apply_async(park), lambda it: it.get())
waits("process", process, lambda it: it.join())
waits("child", child, lambda it: it.wait())
waits("shared semaphore", semaphore, lambda it: it.acquire())
waits("connection", connection, lambda it: it.recv())
waits("socket", near, lambda it: it.recv(1))
waits("loop", pending, loop.run_until_complete)
start("joined", park)
start("joins", threads["joined"].join)
facts.update(child=child.pid, process=process.pid, socket=near.fileno(), connection=connection.fileno())

read_end, write_end = os.pipe()
opened = open(os.devnull)  # noqa: SIM115
facts.update(pipe=write_end, file=opened.fileno())
start("holds file", park, opened)
later("writes", lambda: os.write(write_end, b"x"))
later("unlocks", lambda: fcntl.flock(write_end, fcntl.LOCK_UN))
later("opens", lambda: open(write_end, "w"))  # noqa: SIM115
later("only prints the number", lambda: print(write_end))

later("kills", lambda: os.kill(0, 0))
later("interrupts", lambda: _thread.interrupt_main())
later("sets an alarm", lambda: signal.alarm(1))
later("exits", lambda: os._exit(1))
start("holds kill", park, os.kill)
later("runs", lambda: subprocess.run(["true"]))
later("runs kill", lambda: subprocess.run("kill -0 $$", shell=True))
later("speaks of killing", lambda: print("about to kill it"))
installed = library("import os, time\ndef probe(): os.kill(0, 0)\ndef watch(): time.sleep(3600); probe()")
later("uses a library", lambda: installed.probe())
start("is a library", installed.watch)

later("lists children", lambda: multiprocessing.active_children())
later("asks the collector", lambda: gc.get_objects())
later("asks for frames", lambda: sys._current_frames())
later("asks for a module", lambda: sys.modules[input()])
later("imports by name", lambda: importlib.import_module(input()))
later("evaluates", lambda: eval(input()))


def import_late():
    import not_loaded_yet  # noqa: F401


later("imports late", import_late)


def beat():
    while True:
        with open("/proc/self/statm") as file:
            logging.getLogger("beat").info("%s", {"pages": file.read().split()})
        time.sleep(0.1)


def leave(number, frame):
    raise SystemExit


stop, noted = threading.Event(), []
signal.signal(signal.SIGTERM, lambda *_: stop.set())
signal.signal(signal.SIGUSR1, lambda number, _: noted.append(number))
signal.signal(signal.SIGUSR2, leave)
signal.signal(signal.SIGHUP, lambda *_: sys.exit(1))
signal.signal(signal.SIGQUIT, signal.default_int_handler)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
signal.signal(signal.SIGRTMIN + 1, lambda *_: asyncio.get_event_loop().stop())
loop.add_signal_handler(signal.SIGWINCH, print)
start("beats", beat)
print(json.dumps({"tids": tids, "facts": facts}), "ready", sep="\n", flush=True)
stop.wait()
