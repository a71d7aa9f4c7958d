import pieces
from huey import RedisHuey

huey = RedisHuey()
submit = huey.task()(pieces.mark)
