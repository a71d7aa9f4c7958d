library: starlette
roles: {request: [{frames: '/starlette/routing\.py:handle$'}]}
