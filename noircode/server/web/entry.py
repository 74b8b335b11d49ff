"""What a browser gets before it has shown who it is: the empty page, its assets, and a cookie for a link."""

from pathlib import Path

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response

from noircode.agent.errors import NotFound
from noircode.server.auth import COOKIE_PREFIX, comes_through, offered_cookies, paired_device
from noircode.server.pairing import DEVICE_MS, digest
from noircode.server.state import App
from noircode.server.web.render import HEADERS, draw, warm_up

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("page.js", "view.js", "draft.js", "scroll.js", "live.js", "regions.js", "server.js")
_TYPES = {"page.css": "text/css", "icon.svg": "image/svg+xml", **dict.fromkeys(_SCRIPTS, "text/javascript")}


def asset(name: str) -> Response:
    if name not in _TYPES:
        raise NotFound(f"There is no asset {name}.")
    return Response((_ASSETS / name).read_bytes(), headers=HEADERS, media_type=_TYPES[name])


def page(app: App, request: Request) -> Response:
    """The same for everyone, since a browser that follows a link from elsewhere holds its cookie back."""
    response = _page(200 if paired_device(request, app.pairing) else 401)
    response.background = BackgroundTask(warm_up)  # while the browser loads the scripts
    return response


def pair(app: App, request: Request, code: str) -> Response:
    link = app.pairing.link(code)
    only_looking = request.method == "HEAD" or "sec-purpose" in request.headers  # a prefetch from the address bar
    if only_looking or not (link and comes_through(request, link["origin"])):
        return _page(401, spent=True)
    origin = link["origin"]
    secure, is_browser = origin.startswith("https:"), request.headers.get("sec-fetch-mode") == "navigate"
    agent = request.headers.get("user-agent", "")
    cookie, key = app.pairing.redeem(code, agent, is_browser and not secure, offered_cookies(request))
    response = _page(200, key=key)
    name = COOKIE_PREFIX + digest(origin)[:8]  # Servers on other ports share the browser's jar.
    response.set_cookie(name, cookie, DEVICE_MS // 1000, secure=secure, httponly=True, samesite="strict")
    return response


def _page(status: int, key: str = "", spent: bool = False) -> Response:
    return draw("page", "page", status, key=key, spent=spent, scripts=_SCRIPTS)
