format: 1
id: reader-waits-for-writer
family: pipe-full
priority: 90
fault: true
certainty: proved
summary: A pipe is full. Its writer waits for room, and the process that should read it waits for the writer.
remedy: >-
  Read while you wait. Popen.communicate() does, for input, stdout and stderr together; or send the output to a file.
links:
  - https://docs.python.org/3/library/subprocess.html#subprocess.Popen.wait
ring: {has: [write]}
blame: [ring]
example:
  threads:
    - {wait: child, peer: 1, frames: ['subprocess.py:wait', './train.py:6:main']}
    - {process: 1, wait: write, channel: pipe, peer: 0}
