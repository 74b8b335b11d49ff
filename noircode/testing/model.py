"""A scripted model on loopback, behind the OpenAI-compatible chat API."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from noircode.protocol.messages import Json


@dataclass
class Say:
    """Stream text. A list gives its deltas, and an `Event` among them holds the stream until it is set."""

    text: str | Sequence[str | threading.Event]
    pause: float = 0.0  # seconds between deltas
    reasoning: str = ""
    calls: Sequence[Call] = ()
    finish: str | None = None
    usage: Json | None = None  # by default, a token for each four bytes


class Call:
    """Call a tool. A list of calls is one reply."""

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.tool, self.arguments = tool, arguments


@dataclass
class Refuse:
    """Answer with an HTTP error."""

    status: int
    body: Json = field(default_factory=lambda: {"error": {"message": "Scripted refusal."}})
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Raw:
    """Stream these pieces as they are."""

    pieces: Sequence[str | bytes | threading.Event]


Reply = str | Say | Call | list[Call] | Refuse | Raw
Step = Reply | Callable[[Json], Reply]


class ScriptedModel(ThreadingHTTPServer):
    """Requests that offer tools get the script's steps and then `fallback`. Others, such as titles, get `aside`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *steps: Step) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self._serial = 0
        self._lock = threading.Lock()
        self.reset()
        self.play(*steps)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    def reset(self) -> None:
        self.script: deque[Step] = deque()
        self.requests: list[Json] = []
        self.asides: list[Json] = []
        self.fallback: Step = "The script has ended."
        self.aside: Step = "Scripted aside."

    def play(self, *steps: Step) -> None:
        self.script.extend(steps)

    def reply_to(self, request: Json) -> tuple[Reply, int]:
        with self._lock:
            self._serial += 1
            serial, step = self._serial, self.aside
            (self.requests if request.get("tools") else self.asides).append(request)
            if request.get("tools"):
                step = self.script.popleft() if self.script else self.fallback
        return step(request) if callable(step) else step, serial

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients hang up whenever they are interrupted."""


def _frames(reply: Say, serial: int, size: int) -> Iterator[str | threading.Event]:
    def chunk(delta: Json, finish: str | None = None, **extra: Any) -> str:
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}], **extra})}\n\n"

    if reply.reasoning:
        yield chunk({"reasoning_content": reply.reasoning})
    for piece in [reply.text] if isinstance(reply.text, str) else reply.text:
        time.sleep(reply.pause)
        yield chunk({"content": piece}) if isinstance(piece, str) else piece
    for index, call in enumerate(reply.calls):
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        yield chunk({"tool_calls": [{"index": index, "id": f"call_{serial}_{index}", "function": function}]})
    usage = reply.usage or {"prompt_tokens": size // 4, "completion_tokens": 10}
    yield chunk({}, reply.finish or ("tool_calls" if reply.calls else "stop"), usage=usage)
    yield "data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send_json(200, {"data": [{"id": "scripted"}]}, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply, serial = self.server.reply_to(json.loads(body))
        if isinstance(reply, Refuse):
            self._send_json(reply.status, reply.body, reply.headers)
        elif isinstance(reply, Raw):
            self._stream(iter(reply.pieces))
        else:
            if not isinstance(reply, Say):
                reply = Say(reply) if isinstance(reply, str) else Say([], calls=_listed(reply))
            self._stream(_frames(reply, serial, len(body)))

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status: int, body: Json, headers: dict[str, str]) -> None:
        data = json.dumps(body).encode()
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **headers})
        self.wfile.write(data)

    def _stream(self, pieces: Iterator[str | bytes | threading.Event]) -> None:
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for piece in pieces:
            if isinstance(piece, threading.Event):
                piece.wait(120)
            elif data := piece.encode() if isinstance(piece, str) else piece:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Quiet."""


def _listed(calls: Call | list[Call]) -> list[Call]:
    return calls if isinstance(calls, list) else [calls]
