"""shutdown() waits for a server thread that looks like an idle metrics endpoint, and that polls only now and then."""

import http.server
import socket
import threading

import stage


class StatusServer(http.server.HTTPServer):
    has_served = threading.Event()

    def service_actions(self):
        self.has_served.set()


server = StatusServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
threading.Thread(target=server.serve_forever, kwargs={"poll_interval": stage.QUIET_SECONDS}, daemon=True).start()
socket.create_connection(server.server_address).close()
server.has_served.wait()
stage.quiet()
server.shutdown()
