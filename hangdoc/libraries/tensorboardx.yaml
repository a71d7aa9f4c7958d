# Captured with tensorboardX 2.6.
library: tensorboardX
bystanders:
  - id: tensorboardx-writer
    idle: waits for an event to write
    wakes: its library
    at: '/event_file_writer\.py:run$'
    wait: [poll, lock]
    example:
      frames: [selectors.py:select, multiprocessing/queues.py:get, tensorboardX/event_file_writer.py:run]
      wait: poll
      timed: true
    counter_example: {frames: [tensorboardX/event_file_writer.py:run], wait: running}
