"""The model as a task of each queue, whose Redis is on PORT. `tasks.py QUEUE PROMPT...` sends it work."""

import os
import sys

import celery
import dramatiq
import huey
import model
import redis
import rq
from dramatiq.brokers.redis import RedisBroker

URL = f"redis://127.0.0.1:{os.environ['PORT']}"
celery_app, huey_app = celery.Celery("tasks", broker=URL), huey.RedisHuey(url=URL)
dramatiq.set_broker(RedisBroker(url=URL))


def work(prompt):
    model.predict(prompt)
    print("finished", prompt, file=sys.__stdout__, flush=True)


SENDERS = {
    "celery": celery_app.task(name="work")(work).delay,
    "dramatiq": dramatiq.actor(work).send,
    "huey": huey_app.task()(work),
    "rq": lambda prompt: rq.Queue(connection=redis.Redis.from_url(URL)).enqueue("tasks.work", prompt),
}

if __name__ == "__main__":
    import tasks

    for each in sys.argv[2:]:
        tasks.SENDERS[sys.argv[1]](each)
