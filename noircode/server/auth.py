"""Who may talk to the server."""

import base64
import binascii
import hmac
import re

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from noircode.config.section import ConfigError
from noircode.server.errors import error_response
from noircode.server.pairing import Device, Pairing, Record, digest

COOKIE_PREFIX = "noircode_"
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_PUBLIC = re.compile(r"/|/pair/[^/]+|/assets/[^/]+")  # none of these holds any of the user's data
_FOR_DEVICES = re.compile(
    r"/web/.+|/api/session(?!/[^/]+/shell$).*|/api/(event|info|agent|model|model/default|command|location|search|fs/find)"
)
_NO_PASSWORD = (
    "Send the password in service.json as a Bearer token or by Basic auth, or use `noircode api`. "
    "For a browser, run `noircode pair`."
)


def _offered_password(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except binascii.Error, ValueError:
        return b""


def _on_loopback(request: HTTPConnection) -> bool:
    return request.scope["scheme"] == "http" and bool(LOOPBACK_HOST.fullmatch(request.headers.get("host", "")))


def comes_through(request: HTTPConnection, origin: str) -> bool:
    """A tunnel may put our own address in `Host`."""
    scheme, _, host = origin.partition("://")
    addressed = request.headers.get("host", "").lower() == host or (scheme == "https" and _on_loopback(request))
    return addressed and request.headers.get("origin", origin) == origin


def offered_cookies(request: HTTPConnection) -> list[str]:
    return [value for name, value in request.cookies.items() if name.startswith(COOKIE_PREFIX)]


def paired_device(request: HTTPConnection, pairing: Pairing) -> Record | None:
    offered = set(map(digest, offered_cookies(request)))
    devices = pairing.devices() if offered else []
    return next((d for d in devices if d["cookie"] in offered and comes_through(request, d["origin"])), None)


def _from_our_page(request: HTTPConnection, device: Record) -> bool:
    """Browsers send a cookie to every port of a host, but the key can be read only by our own page."""
    keyed = device["key"] in ("", digest(request.headers.get("x-noircode-key", "")))
    return keyed and request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")


class Gate:
    """The password and the devices' cookies keep out other users; the Host and Origin checks keep out web pages."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pairing: Pairing = scope["app"].state.app.pairing
        try:
            verdict = self._judge(HTTPConnection(scope), pairing)
        except ConfigError as error:
            verdict = error_response(503, "ConfigError", str(error))
        if isinstance(verdict, Response):
            await verdict(scope, receive, send)
        elif verdict and scope["path"] == "/api/event":
            await self._stream_until_revoked(pairing, verdict, scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _judge(self, request: HTTPConnection, pairing: Pairing) -> Response | Device | None:
        """A refusal, or else the device that asks, if it is one."""
        headers, path = request.headers, request.scope["path"]
        if _on_loopback(request) and comes_through(request, f"http://{headers['host'].lower()}"):
            if hmac.compare_digest(_offered_password(headers.get("authorization", "")), self._password):
                return None
        elif not any(comes_through(request, device["origin"]) for device in pairing.expected()):
            if _on_loopback(request):
                return error_response(403, "ForbiddenError", "Pages from other origins may not call this server.")
            message = "This server answers only on loopback, and at the addresses given to `noircode pair`."
            return error_response(403, "ForbiddenError", message)
        if _PUBLIC.fullmatch(path):
            return None
        if not ((device := paired_device(request, pairing)) and _from_our_page(request, device)):
            return error_response(401, "UnauthorizedError", _NO_PASSWORD)
        if not _FOR_DEVICES.fullmatch(path) or not path.isprintable():
            return error_response(403, "ForbiddenError", "A paired device may not do that. Use the terminal.")
        return device

    async def _stream_until_revoked(
        self, pairing: Pairing, device: Device, scope: Scope, receive: Receive, send: Send
    ) -> None:
        unfinished = False

        async def note(message: Message) -> None:
            nonlocal unfinished
            await send(message)
            unfinished = message["type"] == "http.response.start" or message.get("more_body", False)

        with pairing.until_revoked(device):
            await self._app(scope, receive, note)
        if unfinished:
            await send({"type": "http.response.body"})
