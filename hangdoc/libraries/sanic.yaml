library: sanic
roles: {request: [{frames: '/sanic/app\.py:handle_request$'}]}
