# The writer behind `torch.utils.tensorboard`. Captured with TensorBoard 2.22.
library: tensorboard
packages: [tensorboard]
bystanders:
  - id: tensorboard-writer
    idle: waits for an event to write
    wakes: its library
    at: '/event_file_writer\.py:_run$'
    wait: [lock]
    example:
      frames: [threading.py:wait, queue.py:get, tensorboard/summary/writer/event_file_writer.py:_run]
      wait: lock
      timed: true
    counter_example: {frames: [tensorboard/summary/writer/event_file_writer.py:_run], wait: running}
