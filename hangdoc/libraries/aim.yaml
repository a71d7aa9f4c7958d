# Captured with Aim 3.29.
library: aim
bystanders:
  - id: aim-status
    idle: waits to report that the run lives
    wakes: its library
    at: '/aim/sdk/reporter/__init__\.py:(_writer|_run)$'
    wait: [lock]
    example:
      frames: [threading.py:wait, threading.py:wait, aim/sdk/reporter/__init__.py:_run]
      wait: lock
      timed: true
    counter_example: {frames: [aim/sdk/reporter/__init__.py:_run], wait: running}

  - id: aim-resources
    idle: waits to sample the machine
    wakes: its library
    at: '/aim/ext/resource/tracker\.py:_stat_collector$'
    wait: [sleep]
    example: {frames: [aim/ext/resource/tracker.py:_stat_collector], wait: sleep, timed: true}
    counter_example: {frames: [aim/ext/resource/tracker.py:_stat_collector], wait: running}
