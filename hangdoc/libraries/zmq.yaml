library: zmq
packages: [zmq]
ways_round: {teardown: 'Close each socket with close(linger=0), or with a finite linger.'}
roles: {messenger: [{name: '^ZMQbg/'}]}
