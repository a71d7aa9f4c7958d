library: huey
roles: {call: [{frames: '/huey/api\.py:_execute$'}]}
