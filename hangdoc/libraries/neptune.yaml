# Captured offline with Neptune 1.14.
library: neptune
bystanders:
  - id: neptune-daemon
    idle: waits for its next round
    wakes: its library
    at: '/neptune/internal/threading/daemon\.py:run$'
    wait: [lock]
    example: {frames: [threading.py:wait, neptune/internal/threading/daemon.py:run], wait: lock, timed: true}
    counter_example: {frames: [neptune/internal/threading/daemon.py:run], wait: running}

  - id: neptune-output
    idle: waits for the job's output
    wakes: its library
    at: '/neptune/internal/streams/std_stream_capture_logger\.py:work$'
    wait: [lock]
    example:
      frames: [threading.py:wait, queue.py:get, neptune/internal/streams/std_stream_capture_logger.py:work]
      wait: lock
    counter_example: {frames: [neptune/internal/streams/std_stream_capture_logger.py:work], wait: running}
