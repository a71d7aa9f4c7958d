library: uvicorn
roles:
  request: [{frames: '/uvicorn/protocols/[^:\n]*:run_asgi$'}]
  stream: [{frames: '/uvicorn/protocols/websockets/'}]
  supervisor: [{at: '/uvicorn/supervisors/multiprocess\.py:'}]
