# The interpreter, and those modules of its standard library that have no file of their own.
library: Python
variables: 'PYTHON(UNBUFFERED|FAULTHANDLER|_GIL)'
binaries:
  python: '(^|/)(Python|Objects|Modules|Programs|Include|Parser)/|!(_?Py[A-Z_]|(call_function|fast_function|function_call|function_code_fastcall|method_vectorcall|slot_tp_|pymain_|t_bootstrap|pythread_wrapper|take_gil|acquire_timed|lock_PyThread|rlock_acquire|do_call|ext_do_call|builtin_))'

roles:
  abandoned: [{frames: '!PyThread_hang_thread'}]
  deadline: [{frames: '!faulthandler_thread'}]
  by-design:
    - frames: '(^|/)(pdb|cmd)\.py:(interaction|_?cmdloop)$'
    - at: '(^|/)code\.py:(raw_input|interact)$|/_pyrepl/'
    - at: '(^|/)socketserver\.py:serve_forever$'
  request: [{frames: '/(http/server\.py:handle_one_request|wsgiref/handlers\.py:run)$'}]
  awaits-result: [{calls: '/queues?\.py:join\b'}]
  event-wait: [{calls: '/threading\.py:wait > wait$'}, {at: '/asyncio/locks\.py:wait$'}]
  event-loop: [{at: '/asyncio/base_events\.py:_run_once$|/asyncio/runners\.py:run$', wait: [poll]}]
  alarm: [{calls: '/threading\.py:_bootstrap > _bootstrap_inner > run > wait > wait$'}]
  exiting: [{frames: '/threading\.py:_shutdown$|!(_?Py_Finalize(Ex)?|atexit_callfuncs)$'}]

plumbing:
  - '^(lib)?python[\d.]*[a-z]?(\.so[.\d]*)?!'
  - '^(_queue|_multiprocessing|_socket|_ssl|_ctypes|_asyncio|_posixsubprocess|select|fcntl)\.cpython[^!\n]*!'
  - '!_?Py(Eval|Object|Function|CFunction|Method|Thread_acquire|Vectorcall|Run)_?\w*'
  - '(^|/)(threading|queue|selectors|socket|ssl|subprocess|contextlib)\.py:'
  - '^!(acquire|__enter__)$'  # As py-bt prints a lock's methods.
