"""Serve the model by a framework that has its own client: `apps.py FRAMEWORK`. With prompts, be that client."""

import os
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import model

URL = f"http://127.0.0.1:{os.environ['PORT']}/"


def answer(prompt):
    return model.predict(prompt).decode()


def serve_gradio():
    import gradio

    interface = gradio.Interface(answer, "text", "text", api_name="answer", analytics_enabled=False)
    interface.launch(server_name="127.0.0.1", server_port=int(os.environ["PORT"]), prevent_thread_lock=True)
    print("serving", flush=True)
    interface.block_thread()


def call_gradio(prompt):
    import gradio_client

    return gradio_client.Client(URL, analytics_enabled=False).predict(prompt, api_name="/answer")


def serve_ray():
    import signal
    import tempfile

    import ray
    from ray import serve

    @serve.deployment
    def deployed(request):
        return model.predict(request.url.path[1:])

    folder = tempfile.mkdtemp(prefix="ray")  # The test's own folder is too long a path for a socket.
    ray.init(include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=folder, object_store_memory=100 << 20)
    serve.start(http_options={"port": int(os.environ["PORT"])})
    serve.run(deployed.bind())
    print("serving", flush=True)
    signal.pause()


def call_ray(prompt):
    return urllib.request.urlopen(URL + prompt).read().decode()


if __name__ == "__main__":
    if sys.argv[2:]:
        assert set(ThreadPoolExecutor().map(globals()[f"call_{sys.argv[1]}"], sys.argv[2:])) == {"ok"}
    else:
        globals()[f"serve_{sys.argv[1]}"]()
