# Captured offline with ClearML 2.1, which reports from a fork of the job.
library: clearml
bystanders:
  - id: clearml-monitor
    idle: waits for something to report
    wakes: its library
    at: '/clearml/utilities/process/mp\.py:'
    frames: '/clearml/utilities/process/mp\.py:(_daemon|_worker|_reader_daemon)$'
    wait: [lock, semaphore, read]
    example:
      frames:
        - threading.py:wait
        - threading.py:wait
        - clearml/utilities/process/mp.py:wait
        - clearml/utilities/process/mp.py:_daemon
      wait: lock
      timed: true
    counter_example:
      frames: [threading.py:wait, threading.py:wait, clearml/utilities/process/mp.py:wait, clearml/task.py:flush]
      wait: lock
      timed: true

  - id: clearml-process
    idle: waits for its monitors to end
    wakes: its library
    at: '/clearml/utilities/process/mp\.py:_background_process_start$'
    wait: [join]
    example:
      frames: [threading.py:join, clearml/utilities/process/mp.py:_background_process_start]
      wait: join
      timed: true
    counter_example: {frames: [clearml/utilities/process/mp.py:_background_process_start], wait: running}
