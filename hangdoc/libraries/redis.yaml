library: redis
packages: [redis]
roles:
  by-design:
    - frames: '/redis/commands/core\.py:(b[lr]m?pop\w*|blmove|bzm?pop\w*|xread(group)?)$'
    - frames: '/redis/(asyncio/)?client\.py:(listen|get_message)$'
