library: tornado
packages: [tornado]
roles:
  request: [{frames: '/tornado/web\.py:_execute$'}]
  stream: [{frames: '/tornado/websocket\.py:'}]
