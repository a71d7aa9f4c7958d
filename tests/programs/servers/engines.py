"""Two engines behind ZeroMQ, which wait as the real ones do.

vLLM's core blocks on a queue that a thread fills, and it and its workers spin on shared memory. SGLang's scheduler
polls its socket with no pause.
"""

import concurrent.futures
import itertools
import multiprocessing
import os
import queue
import threading
import time

import model
import zmq

spawn = multiprocessing.get_context("spawn")
INBOX, OUTBOX = "ipc://inbox", "ipc://outbox"


def connect():
    context = zmq.Context()
    inbox, outbox = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    inbox.connect(INBOX)
    outbox.connect(OUTBOX)
    if "SLOW_START" in os.environ:
        time.sleep(model.LONG)
    return inbox, outbox


def await_flag(flag, wanted):
    while flag.value != wanted:
        os.sched_yield()


def spinning_worker(number, prompt, flag):
    while True:
        await_flag(flag, 1)
        model.predict(prompt.value.decode() if number else "")
        flag.value = 0


def spinning_core():
    (inbox, outbox), waiting = connect(), queue.Queue()
    prompt, flags = spawn.RawArray("c", 64), [spawn.RawValue("i") for _ in range(2)]
    for number, flag in enumerate(flags):
        spawn.Process(target=spinning_worker, args=(number, prompt, flag), daemon=True).start()

    def take_in():
        while True:
            waiting.put(inbox.recv_json())

    threading.Thread(target=take_in, daemon=True).start()
    while True:
        request = waiting.get()
        prompt.value = request["prompt"].encode()
        for flag in flags:
            flag.value = 1
        for flag in flags:
            await_flag(flag, 0)
        outbox.send_json(request)


def spinning_scheduler():
    inbox, outbox = connect()
    while True:
        try:
            request = inbox.recv_json(zmq.NOBLOCK)
        except zmq.Again:
            continue
        model.predict(request["prompt"])
        outbox.send_json(request)


def blocking_worker(tasks, results):
    while True:
        results.put(model.predict(tasks.get()))


def blocking_core():
    (inbox, outbox), tasks, results = connect(), spawn.Queue(), spawn.Queue()
    spawn.Process(target=blocking_worker, args=(tasks, results), daemon=True).start()
    while True:
        request = inbox.recv_json()
        while request["prompt"] == "unschedulable":
            if inbox.poll(0):
                inbox.recv_json()
            time.sleep(0.01)  # unschedulable
        for _ in range(int(model.LONG * 10) if request["prompt"] == "tokens" else 0):
            time.sleep(0.1)
        tasks.put(request["prompt"])
        results.get()  # killed
        outbox.send_json(request)


class Engine:
    def __init__(self, name):
        context = zmq.Context()
        self._requests, self._answers = context.socket(zmq.PUSH), context.socket(zmq.PULL)
        self._requests.bind(INBOX)
        self._answers.bind(OUTBOX)
        self._pending, self._numbers, self._lock = {}, itertools.count(), threading.Lock()
        spawn.Process(target=globals()[name]).start()
        threading.Thread(target=self._hand_out, daemon=True).start()

    def submit(self, prompt):
        number, future = next(self._numbers), concurrent.futures.Future()
        self._pending[number] = future
        with self._lock:
            self._requests.send_json({"number": number, "prompt": prompt})
        return future

    def _hand_out(self):
        while True:
            self._pending.pop(self._answers.recv_json()["number"]).set_result(b"ok")
