"""A chat-completions server on 127.0.0.1, for tests over real HTTP."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shared.offline.protocol import Answer, answer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.headers, body))
        reply = self.server.respond(body)
        if reply is None:
            self.server.closing.wait()
            return
        content = reply.body.encode()
        self.send_response(reply.status)
        self.send_header("content-type", reply.content_type)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


class Loopback(ThreadingHTTPServer):
    """`respond` maps a request body to an Answer, or to None for no reply at all."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.closing = [], threading.Event()
        self.respond = as_live_model

    def refuse(self, status, message, **details):
        body = json.dumps({"error": {"message": message, **details}})
        self.respond = lambda _: Answer(status, "application/json", body)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *args):
        self.closing.set()
        self.shutdown()
        self.server_close()


def as_live_model(body):
    reply = answer(body)
    text = reply.body.replace('"model": "offline"', f'"model": "{body["model"]}"')
    return Answer(reply.status, reply.content_type, text)
