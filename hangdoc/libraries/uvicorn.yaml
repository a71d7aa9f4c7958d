library: uvicorn
roles: {request: [{frames: '/uvicorn/protocols/[^:\n]*:run_asgi$'}]}
