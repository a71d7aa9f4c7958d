# What runs a notebook without a browser, for papermill too. The kernel is its worker.
library: nbclient
pool:
  name: nbclient
  priority: 40
  packages: [nbclient, papermill, jupyter_client, ipykernel, IPython]
  waits:
    - {frames: '/nbclient/client\.py:_async_poll_for_reply$'}
  timeouts:
    nbclient/client.py:_async_poll_for_reply: timeout
  work: {frames: '/ipykernel/ipkernel\.py:do_execute$'}
  examples:
    waits: [jupyter_client/channels.py:get_msg, nbclient/client.py:_async_poll_for_reply]
    works: [./cell.py:<module>, IPython/core/interactiveshell.py:run_code, ipykernel/ipkernel.py:do_execute]
    neither: [selectors.py:select, asyncio/base_events.py:_run_once, ipykernel/kernelapp.py:start]
