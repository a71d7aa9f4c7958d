library: urllib3
packages: [urllib3]
ways_round: {queue-stall: 'Call release_conn() on each streamed response after closing it, which by itself may keep the slot.'}
