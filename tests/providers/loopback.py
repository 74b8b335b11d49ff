"""An HTTP server on loopback whose replies can be cut, stalled or dripped."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: object
    port: int


@dataclass
class Response:
    chunks: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})
    then: str = "end"  # or "cut", "stall", "ping", or "hang up" after a proper end
    pause: float = 0.0


def as_json(body, status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response([json.dumps(body).encode()], status, {"Content-Type": "application/json", **named})


def sse(*events, named=False, **options):
    def frame(event):
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        name = f"event: {event['type']}\n" if named else ""
        return f"{name}data: {data}\n\n".encode()

    return Response([frame(event) for event in events], **options)


class Loopback(ThreadingHTTPServer):
    """`answer(request)` gives a `Response`, or None to say nothing at all."""

    def __init__(self, answer=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if answer:
            self.answer = answer
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.requests = []
        self.closing, self.hung_up = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        self.hung_up.set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, raw and json.loads(raw), self.client_address[1])
        self.server.requests.append(request)
        response = self.server.answer(request)
        if response is None:
            self.server.closing.wait()
            return
        self.send_response(response.status)
        for name, value in {**response.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        chunks = [b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in response.chunks]
        chunks += [b"0\r\n\r\n"] * (response.then in ("end", "hang up"))
        for chunk in chunks if response.pause else [b"".join(chunks)]:
            self.server.closing.wait(response.pause)
            self.wfile.write(chunk)
        while response.then in ("stall", "ping") and not self.server.closing.wait(0.01):
            self.wfile.write(b"3\r\n:\n\n\r\n" if response.then == "ping" else b"")
        self.close_connection = response.then != "end"

    do_GET = do_POST = respond

    def log_message(self, *_):
        pass
