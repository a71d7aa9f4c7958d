library: tornado
packages: [tornado]
roles: {request: [{frames: '/tornado/web\.py:_execute$'}]}
