# Captured with Sentry's SDK 3.1.
library: sentry_sdk
bystanders:
  - id: sentry-batcher
    idle: waits to send a batch
    wakes: its library
    at: '/sentry_sdk/_batcher\.py:_flush_loop$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, sentry_sdk/_batcher.py:_flush_loop]
      wait: lock
      timed: true
    counter_example: {frames: [sentry_sdk/_batcher.py:_flush_loop], wait: running}

  - id: sentry-worker
    idle: waits for an event to send
    wakes: its library
    at: '/sentry_sdk/_queue\.py:get$'
    frames: '/sentry_sdk/worker\.py:_target$'
    wait: [lock]
    example: {frames: [threading.py:wait, sentry_sdk/_queue.py:get, sentry_sdk/worker.py:_target], wait: lock}
    counter_example:
      frames: [ssl.py:read, urllib3/connection.py:getresponse, sentry_sdk/worker.py:_target]
      wait: poll
