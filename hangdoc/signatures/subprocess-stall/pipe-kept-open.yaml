format: 1
id: pipe-kept-open
family: subprocess-stall
priority: 53
certainty: suspected
summary: >-
  {caller} reads a program's output to its end. That program has gone, but a process that it started lives on and keeps
  the pipe open.
remedy: >-
  To end the program with all that it has started, pass start_new_session=True and call os.killpg(child.pid,
  signal.SIGKILL). If that process is meant to stay, send its output to a file or to /dev/null.
links:
  - https://github.com/python/cpython/issues/75628
threads:
  - {name: caller, awaited: true, channel: pipe, peer_is_below: false, calls: '(^|/)subprocess\.py:(run|check_output|get\w*output|communicate)\b', not_frames: ':_execute_child$'}
blame: [caller]
example:
  threads:
    - {wait: poll, channel: pipe, frames: ['subprocess.py:communicate', './train.py:8:main']}
