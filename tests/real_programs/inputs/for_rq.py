import pieces
import redis
import rq


def submit(number):
    rq.Queue(connection=redis.Redis()).enqueue(pieces.mark, number)
