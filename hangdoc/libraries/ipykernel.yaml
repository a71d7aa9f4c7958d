# A notebook's kernel. Every thread but the one that runs a cell is a bystander.
library: ipykernel
packages: [ipykernel]

roles:
  kernel: [{frames: '/ipykernel/kernelapp\.py:start$'}]
  by-design:
    - at: '/ipykernel/kernelbase\.py:_input_request$'
    - {frames: '/ipykernel/kernelapp\.py:start$', at: '/asyncio/base_events\.py:_run_once$', wait: [poll]}

bystanders:
  - id: kernel-idle
    idle: waits for a cell
    wakes: its clients
    at: '/asyncio/base_events\.py:_run_once$'
    frames: '/ipykernel/(kernelapp\.py:start|(thread|control)\.py:run)$'
    example: {frames: [asyncio/base_events.py:_run_once, ipykernel/kernelapp.py:start], wait: poll}
    counter_example: {frames: [ipykernel/ipkernel.py:do_execute, ipykernel/kernelapp.py:start], wait: poll}

  - id: kernel-stream
    idle: carries output
    wakes: its clients
    frames: '/ipykernel/(iostream\.py:(_thread_main|_watch_pipe_fd)|(heartbeat|parentpoller)\.py:run)$'
    example: {frames: [ipykernel/iostream.py:_watch_pipe_fd], wait: read}
    counter_example: {frames: [ipykernel/iostream.py:flush], wait: lock}
