"""The job waits for a key in its own TCPStore. A thread that has only the port will connect and set it."""

import socket
import threading
import time

import stage
from torch.distributed import TCPStore


def prepare_data(port):
    time.sleep(stage.QUIET_SECONDS)
    TCPStore("127.0.0.1", port).set("data", "ready")


def main():
    # Left to itself, the store would listen on every interface.
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    preparer = threading.Thread(target=prepare_data, args=(port,))
    preparer.start()
    stage.quiet()
    assert store.get("data") == b"ready"
    preparer.join()


main()
