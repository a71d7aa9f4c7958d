# The thread with which a notebook's client watches its kernel.
library: jupyter_client
bystanders:
  - id: kernel-heartbeat
    idle: checks that the kernel lives
    wakes: its library
    frames: '/jupyter_client/channels\.py:_async_run$'
    example: {frames: [threading.py:wait, jupyter_client/channels.py:_async_run], wait: lock}
    counter_example: {frames: [jupyter_client/channels.py:get_msg], wait: poll}
