# Captured with CodeCarbon 3.3.
library: codecarbon
bystanders:
  - id: codecarbon-scheduler
    idle: waits to measure power
    wakes: its library
    at: '/codecarbon/external/scheduler\.py:wait$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, codecarbon/external/scheduler.py:wait]
      wait: lock
      timed: true
    counter_example: {frames: [codecarbon/external/scheduler.py:wait], wait: running}
