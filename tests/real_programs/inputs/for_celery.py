import celery
import pieces

app = celery.Celery(broker="redis://127.0.0.1")
submit = app.task(pieces.mark).delay
