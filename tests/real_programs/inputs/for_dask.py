import distributed
import pieces

client = distributed.Client("127.0.0.1:8786", timeout=120)


def submit(number):
    client.submit(pieces.mark, number).result()
