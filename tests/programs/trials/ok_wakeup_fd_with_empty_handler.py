"""The handler for SIGTERM does nothing, and the job selects on its own socket pair, to which set_wakeup_fd writes."""

import os
import selectors
import signal
import socket
import time

import stage

if stage.OUTSIDE:
    job = int(stage.collect("job"))
    time.sleep(stage.QUIET_SECONDS)
    os.kill(job, signal.SIGTERM)
else:
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    signal.signal(signal.SIGTERM, lambda *_: None)
    with selectors.DefaultSelector() as selector:
        selector.register(signals, selectors.EVENT_READ)
        stage.publish("job", os.getpid())
        stage.quiet()
        selector.select()
    assert signals.recv(1)[0] == signal.SIGTERM
