library: dramatiq
roles: {call: [{frames: '/dramatiq/worker\.py:process_message$'}]}
