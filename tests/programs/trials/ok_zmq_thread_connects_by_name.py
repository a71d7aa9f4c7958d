"""The main thread receives on an in-process ZeroMQ socket. The sender has no socket yet, only the endpoint's name."""

import threading
import time

import stage
import zmq


def act():
    time.sleep(stage.QUIET_SECONDS)
    with zmq.Context.instance().socket(zmq.PUSH) as outbox:
        outbox.connect("inproc://episodes")
        outbox.send(b"episode")


def learn():
    with zmq.Context.instance().socket(zmq.PULL) as episodes:
        episodes.bind("inproc://episodes")
        threading.Thread(target=act).start()
        stage.quiet()
        assert episodes.recv() == b"episode"


learn()
