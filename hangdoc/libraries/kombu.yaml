library: kombu
roles: {by-design: [{frames: '/kombu/connection\.py:drain_events$'}]}
