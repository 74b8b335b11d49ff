"""Turn a template's macro into a response. Every value is escaped unless `markup` made it."""

import asyncio
import json
import threading
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import Response

from noircode.client import calls, figures
from noircode.client.mentions import as_typed
from noircode.client.place import short_path
from noircode.protocol.text import printable, spelled_out
from noircode.server.web import markup

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_compiling = threading.Lock()  # A page asks for several fragments at once, which share templates.


def url(*parts: str, **query: object) -> str:
    path = "/" + "/".join(quote(part, safe="", errors="replace") for part in parts)
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(url=url, calls=calls, figures=figures, markup=markup, as_typed=as_typed)
    environment.filters.update(
        json=json.dumps,
        spelled_out=spelled_out,
        short_path=lambda path: short_path(Path(path)),
        basename=lambda path: Path(path).name or "/",
    )
    return environment


def _macros(template: str) -> object:
    with _compiling:
        return _environment().get_template(f"{template}.html").module


def warm_up() -> None:
    """Do ahead of time what would slow the first page."""
    for template in ("page", "session"):
        _macros(template)
    markup.markdown("```python\npass\n```")


def draw(template: str, macro: str, status: int = 200, /, **values: Any) -> Response:
    html = getattr(_macros(template), macro)(**values)
    return Response(html.encode(errors="replace"), status, HEADERS, "text/html")


async def render(template: str, macro: str, /, **values: Any) -> Response:
    """In a thread, so that a long diff does not hold up anyone's turn."""
    return await asyncio.to_thread(draw, template, macro, **values)
