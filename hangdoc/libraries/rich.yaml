# The thread that redraws rich's progress bars.
library: rich
bystanders:
  - id: rich-refresh
    idle: redraws the display
    wakes: its library
    frames: '/rich/live\.py:run$'
    example: {frames: [threading.py:wait, threading.py:wait, rich/live.py:run], wait: lock, timed: true}
    counter_example: {frames: [./job.py:render, rich/live.py:refresh, rich/live.py:run], wait: sleep}
