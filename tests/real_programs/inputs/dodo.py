import pieces


def build():
    pieces.mark(pieces.take())


def task_build():
    for number in range(1000):
        yield {"name": str(number), "actions": [build]}
