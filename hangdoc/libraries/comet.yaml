# Captured offline with Comet 3.59; the heartbeat runs only online, and is from that version's source.
library: comet_ml
bystanders:
  - id: comet-streamer
    idle: waits for a message to send
    wakes: its library
    at: '/comet_ml/streamer/base\.py:getn$'
    wait: [lock]
    example: {frames: [threading.py:wait, queue.py:get, comet_ml/streamer/base.py:getn], wait: lock, timed: true}
    counter_example: {frames: [comet_ml/streamer/base.py:getn], wait: running}

  - id: comet-system-metrics
    idle: waits to sample the machine
    wakes: its library
    at: '/comet_ml/system/system_metrics_logging_thread\.py:run$'
    wait: [sleep]
    example: {frames: [comet_ml/system/system_metrics_logging_thread.py:run], wait: sleep, timed: true}
    counter_example: {frames: [comet_ml/system/system_metrics_logging_thread.py:run], wait: running}

  - id: comet-heartbeat
    idle: waits to send a heartbeat
    wakes: its library
    at: '/comet_ml/heartbeat\.py:_loop$'
    wait: [lock]
    example: {frames: [threading.py:wait, threading.py:wait, comet_ml/heartbeat.py:_loop], wait: lock, timed: true}
    counter_example: {frames: [comet_ml/heartbeat.py:_loop], wait: running}
