library: pika
roles: {by-design: [{at: '/pika/adapters/', frames: '/pika/adapters/blocking_connection\.py:(start_consuming|consume)$'}]}
