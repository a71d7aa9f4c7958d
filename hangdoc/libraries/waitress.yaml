library: waitress
roles: {request: [{frames: '/waitress/task\.py:execute$'}]}
