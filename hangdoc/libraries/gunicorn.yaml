library: gunicorn
roles:
  request: [{frames: '/gunicorn/(workers/\w+|asgi/protocol)\.py:_?handle_(http2?_)?request$'}]
  supervisor: [{at: '/gunicorn/arbiter\.py:'}]
