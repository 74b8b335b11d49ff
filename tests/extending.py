"""What the tests of skills, plugins, MCP and the web share."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def trust(noir):
    fingerprint = noir.api.get("/api/trust", noir.location)["fingerprint"]
    noir.api.call("POST", "/api/trust", {"fingerprint": fingerprint}, noir.location)


def warnings(noir):
    return noir.api.get("/api/location", noir.location)["warnings"]


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def said(request):
    """All the text of a request's messages."""
    contents = (message.get("content") or "" for message in request["messages"])
    return "\n".join(content if isinstance(content, str) else json.dumps(content) for content in contents)


def size(request):
    return len(json.dumps(request).encode())


class Site(ThreadingHTTPServer):
    """On loopback. `pages` maps a path to `(status, headers, body)`, or to a function of the request that does."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url, self.pages, self.seen = f"http://127.0.0.1:{self.port}", {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on pages that are too long."""


def as_json(value, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(value)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}, "Nothing here."))
        status, headers, body = page(self) if callable(page) else page
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_DELETE = do_GET

    def log_message(self, *arguments):
        """Quiet."""
