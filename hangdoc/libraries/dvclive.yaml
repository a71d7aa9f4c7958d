# Captured with DVCLive 3.49.
library: dvclive
bystanders:
  - id: dvclive-monitor
    idle: waits to sample the machine
    wakes: its library
    at: '/dvclive/monitor_system\.py:_monitoring_loop$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, dvclive/monitor_system.py:_monitoring_loop]
      wait: lock
      timed: true
    counter_example: {frames: [dvclive/monitor_system.py:_monitoring_loop], wait: running}

  - id: dvclive-sender
    idle: waits for data to send
    wakes: its library
    at: '/dvclive/live\.py:worker$'
    wait: [lock]
    example: {frames: [threading.py:wait, queue.py:get, dvclive/live.py:worker], wait: lock}
    counter_example: {frames: [dvclive/live.py:worker], wait: running}
