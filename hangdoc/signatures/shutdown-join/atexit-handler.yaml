format: 1
id: atexit-handler
family: shutdown-join
priority: 68
fault: true
summary: The main thread has finished, and an atexit handler, {handler}, does not return.
remedy: Give the handler's wait a timeout, or stop what it waits for before the program ends.
library_remedy: >-
  Close or shut down {library}'s objects yourself before the program ends; or upgrade {library}.
threads:
  - {name: handler, main: true, awaited: true, frames: ['!(_?Py_Finalize(Ex)?|atexit_callfuncs)$', '\.py:'], not_frames: ':__del__$'}
  - {name: other, optional: true, main: false, awaited: true, users_code: true}
blame: [handler, other]
example:
  threads:
    - {wait: lock, frames: ['threading.py:wait', './train.py:14:flush', 'python!Py_FinalizeEx']}
