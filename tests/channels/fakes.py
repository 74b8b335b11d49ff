"""Providers on loopback, and their requests, signed by their own libraries where they have one."""

import hashlib
import hmac
import json
import threading
import time
from collections import deque
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook

SECRET = "whsec_" + "c2VjcmV0LWZvci10ZXN0cy0x" * 2
TOKEN = "token-for-tests"


def signed_webhook(secret, id, body=None, at=None, **data):
    body, at = body or json.dumps({"type": "message.created", "data": data}), at or datetime.now(UTC)
    signature = Webhook(secret).sign(id, at, body)
    return body.encode(), {
        "webhook-id": id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": signature,
    }


def signed_slack(payload, secret=SECRET, age=0):
    body, timestamp = json.dumps(payload), str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return body.encode(), {"x-slack-request-timestamp": timestamp, "x-slack-signature": signature}


def slack_mention(text, ts="1.1", **fields):
    event = {"type": "app_mention", "user": "UANN", "channel": "C1", "ts": ts, "text": f"<@UBOT> {text}", **fields}
    bot = {"user_id": "UBOT", "is_bot": True}
    return {"type": "event_callback", "team_id": "T1", "event_id": f"Ev{ts}", "event": event, "authorizations": [bot]}


def signed_github(payload, event="issue_comment", secret=SECRET):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return body, {"x-github-event": event, "x-hub-signature-256": f"sha256={signature}"}


def github_comment(body, id=1, login="ann", association="MEMBER", type="User", author=("ann", "MEMBER"), **fields):
    comment = {"id": id, "body": body, "user": {"login": login, "type": type}, "author_association": association}
    issue = {"number": 7, "title": "It breaks", "body": "Steps…", "user": {"login": author[0]}}
    return {
        "action": "created",
        "repository": {"full_name": "acme/shop"},
        "pull_request" if "path" in fields else "issue": {**issue, "author_association": author[1]},
        "comment": {**comment, "created_at": "2026-01-01T00:00:00Z", **fields},
    }


class Provider(ThreadingHTTPServer):
    """Takes replies as a webhook's receiver (`/replies`), Slack (`/chat.postMessage`) and GitHub (`/repos/…`) do.

    Each of `troubles` meets one POST: `(status, headers, body)`, "lost" for a post whose answer is lost, or None.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.troubles, self.attempts, self.posts = deque(), [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def texts(self):
        return [post.get("data", post).get("text") or post["body"].partition("\n\n")[2] for post in self.posts]

    def handle_error(self, request, client_address):
        """Workers are killed in the middle of requests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/replies":
            post = Webhook(SECRET).verify(body, dict(self.headers)) | {"id": self.headers["webhook-id"]}
        else:
            assert self.headers["authorization"] == f"Bearer {TOKEN}"
            post = json.loads(body) | {"path": self.path}
            assert len(post.get("body", "")) <= 65_536 and len(post.get("text", "")) <= 40_000
        self.server.attempts.append(post)
        trouble = self.server.troubles.popleft() if self.server.troubles else None
        if trouble in (None, "lost"):
            self.server.posts.append(post)
        if trouble == "lost":
            self.close_connection = True
        else:
            self._answer(*(trouble or (200, {}, {"ok": True})))

    def do_GET(self):
        url, posts = urlsplit(self.path), self.server.posts
        query = dict(parse_qsl(url.query))
        if url.path == "/conversations.replies":
            assert query["include_all_metadata"] == "true" and query["oldest"] >= query["ts"]
            thread, start = [post for post in posts if post["thread_ts"] == query["ts"]], int(query.get("cursor", 0))
            more = {"next_cursor": str(start + 1) if start + 1 < len(thread) else ""}
            self._answer(200, {}, {"ok": True, "messages": thread[start : start + 1], "response_metadata": more})
        else:
            size, page = int(query["per_page"]), int(query["page"])
            comments = [{"body": "chatter"}] * size + [post for post in posts if post["path"].startswith(url.path)]
            self._answer(200, {}, comments[size * (page - 1) : size * page])

    def _answer(self, status, headers, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "content-length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        """Quiet."""
