"""A webhook on the loopback interface that keeps what it is sent."""

import json
import select
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T0secret9path"


@contextmanager
def webhook(gate=None):
    """Yield a server, with its `url` for `--notify` and the list of its `messages`.

    With a `gate`, it calls that before it answers, and counts a message only if its sender has waited.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
            if gate:
                gate()
                if select.select([self.connection], [], [], 0)[0]:  # The sender has hung up.
                    return
            server.messages.append(text)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.url = [], f"json://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
