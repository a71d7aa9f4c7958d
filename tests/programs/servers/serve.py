"""Serve the model on PORT: `serve.py FRAMEWORK [ENGINE]`. Polls, streams and health checks never reach the engine."""

import asyncio
import os
import sys

import model

PORT = int(os.environ["PORT"])
engine = None


def answer(prompt):
    if engine and prompt not in ("health", "poll", "tell"):
        return engine.submit(prompt).result()
    return model.predict(prompt)


def events():
    yield b"data: hello\n\n"
    yield model.predict("poll")


def wsgi(environ, start_response):
    environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    start_response("200 OK", [])
    prompt = environ["PATH_INFO"][1:]
    return events() if prompt == "stream" else [answer(prompt)]


def standard():
    import socketserver
    from wsgiref import simple_server

    class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
        request_queue_size = 64

    simple_server.make_server("127.0.0.1", PORT, wsgi, Server).serve_forever()


def waitress():
    import waitress

    waitress.serve(wsgi, host="127.0.0.1", port=PORT, threads=16)


def cheroot():
    from cheroot.wsgi import Server

    Server(("127.0.0.1", PORT), wsgi, numthreads=16, timeout=600).safe_start()


def flask():
    import flask

    app = flask.Flask("served")

    @app.route("/<prompt>", methods=["GET", "POST"])
    def handle(prompt):
        flask.request.get_data()
        return events() if prompt == "stream" else answer(prompt)

    app.run("127.0.0.1", PORT)


def fastapi():
    import fastapi
    import uvicorn
    from fastapi.responses import StreamingResponse

    app = fastapi.FastAPI()
    app.get("/stream")(lambda: StreamingResponse(events()))

    @app.websocket("/socket")
    async def converse(client: fastapi.WebSocket):
        await client.accept()
        async for _ in client.iter_text():
            pass

    @app.api_route("/{prompt}", methods=["GET", "POST"])
    async def handle(prompt: str, request: fastapi.Request):
        await request.body()
        if engine and prompt not in ("health", "poll", "tell"):
            return await asyncio.wrap_future(engine.submit(prompt))
        return await fastapi.concurrency.run_in_threadpool(model.predict, prompt)

    uvicorn.run(app, host="127.0.0.1", port=PORT, access_log=False, timeout_keep_alive=600)


def grpc():
    from concurrent.futures import ThreadPoolExecutor

    import grpc

    methods = {
        "Predict": grpc.unary_unary_rpc_method_handler(lambda prompt, _: answer(prompt.decode())),
        "Watch": grpc.unary_stream_rpc_method_handler(lambda *_: events()),
    }
    server = grpc.server(ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler("model", methods)])
    server.add_insecure_port(f"127.0.0.1:{PORT}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    if sys.argv[2:]:
        from engines import Engine

        engine = Engine(sys.argv[2])
    globals()[sys.argv[1]]()
