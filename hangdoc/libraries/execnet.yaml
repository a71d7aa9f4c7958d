# What joins the workers of pytest-xdist to their controller.
library: execnet
roles:
  by-design: [{at: '/execnet/gateway_base\.py:integrate_as_primary_thread$'}]

bystanders:
  - id: execnet-receiver
    idle: waits for a message
    wakes: its library
    at: '/execnet/(gateway_base|gateway_io)\.py:read$'
    frames: '/execnet/gateway_base\.py:_thread_receiver$'
    example: {frames: [execnet/gateway_base.py:read, execnet/gateway_base.py:_thread_receiver], wait: read}
    counter_example: {frames: [execnet/gateway_base.py:received, execnet/gateway_base.py:_thread_receiver], wait: lock}
