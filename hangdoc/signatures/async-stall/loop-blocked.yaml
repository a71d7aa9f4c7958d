format: 1
id: loop-blocked
family: async-stall
priority: 72
fault: true
summary: >-
  {caller} blocks the event loop's own thread on a result that only the loop can produce.
remedy: Await the coroutine. Call run_coroutine_threadsafe(...).result() only from another thread.
library_remedy: >-
  Do not use {library}'s blocking calls in a coroutine or in one of its callbacks. Await its asynchronous form, or call
  it through asyncio.to_thread.
links:
  - https://github.com/empicano/aiomqtt/issues/174
threads:
  - {name: caller, frames: '/asyncio/events\.py:_run$', calls: '/concurrent/futures/_base\.py:result\b'}
blame: [caller]
example:
  threads:
    - {wait: lock, frames: ['concurrent/futures/_base.py:result', './train.py:9:fetch', 'asyncio/events.py:_run']}
