library: Ray Serve
roles: {call: [{frames: '/ray/serve/_private/replica\.py:(_call_func_or_gen|run_callable)$'}]}
