"""An OpenAI-compatible server on loopback that follows a script."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SILENCE = object()  # take the request, and never answer


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def completion(message, finish="stop"):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 7}})


def says(text):
    return completion({"content": text})


def calls(name, arguments=None, **given):
    """One native call. `arguments` is sent as it is; keywords are sent as JSON text."""
    function = {"name": name, "arguments": json.dumps(given) if arguments is None else arguments}
    listed = [{"id": "c1", "type": "function", "function": function}]
    return completion({"content": None, "tool_calls": listed}, "tool_calls")


def error(status, message, **headers):
    return Raw(status, {"error": {"message": message}}, headers)


class ModelServer:
    """Gives the replies in order, and then the last again and again.

    A reply may be a function of the request's body and its number, from 0.
    """

    def __init__(self, *script):
        self.script, self.requests, self.headers = list(script), [], []
        self._closing = threading.Event()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                reply = owner._next(body, {k.lower(): v for k, v in self.headers.items()})
                if reply is SILENCE:
                    owner._closing.wait()
                    return
                text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
                self.send_response(reply.status)
                for name, value in {"content-type": "application/json", **reply.headers}.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.options = ("--model", "scripted", "--base-url", self.url)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def _next(self, body, headers):
        number = len(self.requests)
        self.requests.append(body)
        self.headers.append(headers)
        reply = self.script[min(number, len(self.script) - 1)]
        return reply(body, number) if callable(reply) else reply

    def prompt(self, number=-1):
        """All the text of one request's messages."""
        return "\n".join(message["content"] for message in self.requests[number]["messages"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
