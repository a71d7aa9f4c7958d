library: hypercorn
roles: {request: [{frames: '/hypercorn/app_wrappers\.py:__call__$'}]}
