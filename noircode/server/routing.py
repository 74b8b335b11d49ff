"""Routes as plain typed functions. Validation and OpenAPI both come from their annotations.

A handler names what it needs: `app`, `request`, `session` (from `{sessionID}`), `location` (the folder in
`?location[directory]=`), `body`, `query`, or a path parameter. What it returns is sent as `{"data": …}`,
save that None is 204, and that a `Page` or a `Response` goes as it is.
"""

import inspect
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from noircode.agent.errors import Invalid
from noircode.runtime.schema import describe_errors
from noircode.store.driver import encode
from noircode.workspace.text import legible

type Handler = Callable[..., Awaitable[Any]]
MAX_BODY_BYTES = 64 * 2**20
LOCATION_KEY = "location[directory]"

adapter_for: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class TooLarge(Exception):
    pass


@dataclass
class Page[T]:
    data: list[T]
    cursor: dict[str, str | None]  # `next` is null on the last page


def json_response(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def folder(directory: str) -> Path:
    """A client's folder, with symlinks resolved."""
    if not (os.path.isabs(directory) and os.path.isdir(directory)):
        raise Invalid(f"{directory!r} is not a folder. Give the absolute path of one.")
    resolved = Path(directory).resolve()
    if legible(str(resolved)) != str(resolved):
        raise Invalid(f"The name of the folder {directory!r} is not valid UTF-8. Rename it.")
    return resolved


def validated(kind: Any, value: object) -> Any:
    try:
        return adapter_for(kind).validate_python(value)
    except ValidationError as error:
        raise Invalid(describe_errors(error)) from None


async def read_json(request: Request) -> object:
    """No body stands for `{}`, and a null field for an absent one."""
    too_large = TooLarge(f"A request may hold {MAX_BODY_BYTES >> 20} MB at most.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    try:
        value = json.loads(body.strip() or b"{}", parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The body is not valid JSON: {error}") from None
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Handler
    bare: bool  # no `data` envelope

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def needs(self) -> list[str]:
        return list(inspect.signature(self.handler).parameters)

    async def respond(self, request: Request) -> Response:
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            raise Invalid("The address holds a NUL character.")
        result = await self.handler(**{name: await self._argument(name, request) for name in self.needs})
        if result is None and self.hints["return"] is type(None):
            return Response(status_code=204)
        if isinstance(result, Response):
            return result
        if isinstance(result, Page):
            return json_response(vars(result))
        return json_response(result if self.bare else {"data": result})

    async def _argument(self, name: str, request: Request) -> Any:
        app = request.app.state.app
        match name:
            case "app":
                return app
            case "request":
                return request
            case "session":
                session = await app.sessions.get(request.path_params["sessionID"])
                if request.method not in ("GET", "HEAD"):
                    app.sessions.require_local(session)
                return session
            case "location":
                return folder(os.path.expanduser(request.query_params.get(LOCATION_KEY) or "~"))
            case "body":
                return validated(self.hints[name], await read_json(request))
            case "query":
                return validated(self.hints[name], dict(request.query_params))
        return request.path_params[name]


class Routes(list[Endpoint]):
    def add[H: Handler](self, method: str, path: str, bare: bool = False) -> Callable[[H], H]:
        def register(handler: H) -> H:
            self.append(Endpoint(method, path, handler, bare))
            return handler

        return register

    def get[H: Handler](self, path: str, bare: bool = False) -> Callable[[H], H]:
        return self.add("GET", path, bare)

    def post[H: Handler](self, path: str, bare: bool = False) -> Callable[[H], H]:
        return self.add("POST", path, bare)

    def put[H: Handler](self, path: str) -> Callable[[H], H]:
        return self.add("PUT", path)

    def patch[H: Handler](self, path: str) -> Callable[[H], H]:
        return self.add("PATCH", path)

    def delete[H: Handler](self, path: str) -> Callable[[H], H]:
        return self.add("DELETE", path)
