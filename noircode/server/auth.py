"""Who may talk to the server."""

import base64
import binascii
import hmac
import re

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from noircode.server.errors import error_response

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


def _offered_password(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except (binascii.Error, ValueError):
        return b""


class Gate:
    """The password keeps out other users; the Host and Origin checks keep out web pages."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            return error_response(403, "ForbiddenError", "This server answers only to a loopback host name.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return error_response(403, "ForbiddenError", "Pages from other origins may not call this server.")
        if not hmac.compare_digest(_offered_password(headers.get("authorization", "")), self._password):
            message = "Send the password in service.json as a Bearer token or by Basic auth, or use `noircode api`."
            return error_response(401, "UnauthorizedError", message)
        return None
