"""The main thread joins a worker that polls an empty queue, until a timer raises SystemExit in it by its number."""

import contextlib
import ctypes
import queue
import threading

import stage


def work(requests):
    while True:
        with contextlib.suppress(queue.Empty):
            print(requests.get(timeout=0.5))


def cancel(ident):
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(SystemExit))


worker = threading.Thread(target=work, args=(queue.Queue(),))
worker.start()
threading.Timer(stage.QUIET_SECONDS, cancel, (worker.ident,)).start()
stage.quiet()
worker.join()
