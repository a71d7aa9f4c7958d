"""The job calls its own gRPC server, whose handler waits for the caller. Only gRPC's core knows the call's deadline."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import stage

model_loaded = threading.Event()


def predict(request, _context):
    model_loaded.wait()
    return request


methods = {"Predict": grpc.unary_unary_rpc_method_handler(predict)}
server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Model", methods)])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
    try:
        stage.quiet()
        channel.unary_unary("/Model/Predict")(b"warm up", timeout=stage.QUIET_SECONDS)
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
model_loaded.set()
server.stop(None).wait()
