"""Every failure leaves as `{"_tag", "message"}`."""

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from noircode.agent.errors import Conflict, Invalid, NotFound
from noircode.config.section import ConfigError
from noircode.server.routing import TooLarge, json_response
from noircode.store.contract import StoreError


class KeyWanted(Exception):
    """A provider refused the key, or the lack of one."""


EXPECTED: dict[type[Exception], tuple[int, str]] = {
    KeyWanted: (400, "ProviderKeyError"),
    Invalid: (400, "InvalidRequestError"),
    ConfigError: (400, "ConfigError"),
    ClientDisconnect: (400, "InvalidRequestError"),
    NotFound: (404, "NotFoundError"),
    Conflict: (409, "ConflictError"),
    TooLarge: (413, "TooLargeError"),
    StoreError: (503, "StoreError"),
}


def error_response(status: int, tag: str, message: str) -> Response:
    return json_response({"_tag": tag, "message": message}, status)


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"There is no route {request.method} {request.url.path}. GET /openapi.json lists them."
        response = error_response(error.status_code, "NotFoundError", message)
        response.headers.update(error.headers or {})
        return response
    for kind, (status, tag) in EXPECTED.items():
        if isinstance(error, kind):
            return error_response(status, tag, str(error))
    return error_response(500, "InternalError", "NoirCode hit a fault. See `noircode service logs`.")
