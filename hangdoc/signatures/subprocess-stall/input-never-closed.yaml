format: 1
id: input-never-closed
family: subprocess-stall
priority: 54
fault: true
summary: A child waits for more input, and {parent}, which holds the other end of its pipe, waits for the child.
remedy: >-
  Close or flush the child's input before waiting for it; Popen.communicate() does. Close the copies of the pipe that
  other children inherited.
ring: {has: [read, poll]}
threads:
  - {name: parent, main: true, awaited: true}
blame: [ring]
example:
  threads:
    - {wait: child, peer: 1, frames: ['subprocess.py:wait', './train.py:8:main']}
    - {process: 1, wait: read, channel: pipe, peer: 0}
