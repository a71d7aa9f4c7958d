"""A batch job stays until Prometheus has its last figures. The metrics server's thread calls the gauge that says so."""

import threading
import time
import urllib.request

import prometheus_client
import stage


def main():
    scraped = threading.Event()

    def final_loss():
        scraped.set()
        return 0.25

    prometheus_client.Gauge("final_loss", "The loss after the last epoch.").set_function(final_loss)
    scraped.clear()
    server, _ = prometheus_client.start_http_server(0, addr="127.0.0.1")
    stage.publish("port", server.server_port)
    stage.quiet()
    scraped.wait()
    server.shutdown()


if stage.OUTSIDE:
    port = stage.collect("port")
    time.sleep(stage.QUIET_SECONDS)
    without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    without_proxies.open(f"http://127.0.0.1:{port}/metrics").read()
else:
    main()
