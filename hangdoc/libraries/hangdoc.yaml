library: hangdoc
roles:
  # A supervisor's job has a watcher of its own. Saved incidents hold either path.
  by-design: [{frames: '/hangdoc/(modes/run/supervisor|watch/front)\.py:'}]
plumbing: ['/hangdoc/hook/']
