format: 1
id: stuck-before-exec
family: subprocess-stall
priority: 72
fault: true
summary: >-
  {caller} waits for a child that is stuck between fork and exec.
remedy: >-
  Do not use preexec_fn in a program that has threads; start_new_session and process_group cover its common uses.
links:
  - https://github.com/python/cpython/issues/120998
threads:
  - {name: caller, wait: [read], calls: '(^|/)subprocess\.py:.*_execute_child$'}
blame: [caller]
example:
  threads:
    - {wait: read, channel: pipe, peer: 1, frames: ['subprocess.py:_execute_child', 'subprocess.py:__init__', './train.py:8:main']}
    - {process: 1, wait: unknown}
