library: sanic
roles:
  request: [{frames: '/sanic/app\.py:handle_request$'}]
  stream: [{frames: '/sanic/app\.py:_websocket_handler$'}]
