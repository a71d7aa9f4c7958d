"""Play the editor: stop the program at a breakpoint, and take one step for each request."""

import itertools
import json
import socket
import time

import pieces

connection = socket.socket()
# The harness cannot try the port first, as debugpy would take that for the editor.
while connection.connect_ex(("127.0.0.1", 5678)):
    time.sleep(0.1)
messages = connection.makefile("rb")
sequence = itertools.count(1)


def send(command, **arguments):
    text = json.dumps({"seq": next(sequence), "type": "request", "command": command, "arguments": arguments})
    connection.sendall(f"Content-Length: {len(text)}\r\n\r\n{text}".encode())


def wait_for(event):
    while True:
        length = int(messages.readline().split(b":")[1])
        messages.readline()
        message = json.loads(messages.read(length))
        if message.get("event") == event:
            return message.get("body")


def submit(number):
    send("stepIn", threadId=thread)
    wait_for("stopped")
    pieces.mark(number)


send("initialize", adapterID="debugpy")
send("attach", justMyCode=False)
wait_for("initialized")
send("setFunctionBreakpoints", breakpoints=[{"name": "formatyear"}])
send("configurationDone")
thread = wait_for("stopped")["threadId"]
