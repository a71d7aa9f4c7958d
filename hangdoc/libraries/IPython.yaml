library: IPython
packages: [IPython]
bystanders:
  - id: ipython-history
    idle: waits to save the history
    wakes: its library
    at: '/IPython/core/history\.py:run$'
    wait: [lock]
    example: {frames: [threading.py:wait, IPython/core/history.py:run], wait: lock}
    counter_example: {frames: [IPython/core/history.py:writeout_cache, IPython/core/history.py:run]}
