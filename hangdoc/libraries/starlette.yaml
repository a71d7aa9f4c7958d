library: starlette
roles:
  request: [{frames: '/starlette/routing\.py:handle$'}]
  stream: [{frames: '/starlette/(responses\.py:(__call__|stream_response)$|websockets\.py:)|/sse_starlette/'}]
