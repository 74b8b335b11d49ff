"""The ASGI application."""

import importlib
import pkgutil
from collections import defaultdict

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from noircode.server import routes
from noircode.server.auth import Gate
from noircode.server.errors import EXPECTED, explain
from noircode.server.routing import Endpoint
from noircode.server.state import App


def all_endpoints() -> list[Endpoint]:
    modules = (importlib.import_module(f"{routes.__name__}.{m.name}") for m in pkgutil.iter_modules(routes.__path__))
    return [endpoint for module in modules for endpoint in module.routes]


def _route(path: str, by_method: dict[str, Endpoint]) -> Route:
    async def respond(request: Request) -> Response:
        try:
            return await by_method["GET" if request.method == "HEAD" else request.method].respond(request)
        finally:
            request.app.state.app.memory.release_soon()

    return Route(path, respond, methods=list(by_method))


def create_app(app: App) -> Starlette:
    by_path: dict[str, dict[str, Endpoint]] = defaultdict(dict)
    for endpoint in all_endpoints():
        by_path[endpoint.path][endpoint.method] = endpoint
    literal_first = sorted(by_path, key=lambda path: path.count("{"))
    asgi = Starlette(
        routes=[_route(path, by_path[path]) for path in literal_first],
        middleware=[Middleware(Gate, password=app.identity.password)],
        exception_handlers=dict.fromkeys((*EXPECTED, HTTPException, Exception), explain),
    )
    asgi.router.redirect_slashes = False
    asgi.state.app = app
    return asgi
