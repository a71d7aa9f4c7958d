format: 1
id: library-destructor
family: teardown
priority: 77
fault: true
summary: Python has finished, and a native library's destructor waits for a thread that does not end.
remedy: >-
  Call the library's own shutdown function before the program ends. As a last resort, flush your files and leave with
  os._exit().
threads:
  - {name: exit, main: true, frames: '!(exit|__run_exit_handlers|_dl_fini|__cxa_finalize)$'}
example:
  threads:
    - {wait: join, holder: 1, frames: ['libpool.so!stop_workers', 'libc.so.6!exit']}
    - frames: ['libpool.so!worker']
