"""`noircode api`"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

from typer import Argument, Exit, Option

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.client.api import Client
from noircode.client.http import send

app = new_app()
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@app.command()
def api(
    method: Annotated[str, Argument(help="get, post, put, patch or delete")],
    path: Annotated[str, Argument(help="Such as /api/session; /openapi.json lists them all.")],
    data: Annotated[str | None, Option("-d", "--data", metavar="JSON", help="The body; - reads stdin.")] = None,
    header: Annotated[list[str] | None, Option("-H", "--header", metavar="'NAME: VALUE'")] = None,
) -> None:
    """Call the server's HTTP API, starting the service if need be."""
    if method.upper() not in METHODS:
        fail(f"{method!r} is not a method. Use one of: {', '.join(METHODS).lower()}.", 2)
    body = sys.stdin.buffer.read() if data == "-" else data.encode(errors="replace") if data else None
    try:
        fields = json.loads(body or b"{}")
    except ValueError as error:
        fail(f"The body is not valid JSON: {error}", 2)
    if malformed := [line for line in header or [] if ":" not in line]:
        fail(f"Write a header as 'Name: value', not {malformed[0]!r}.", 2)
    headers = {name.strip().title(): value.strip() for name, _, value in (line.partition(":") for line in header or [])}
    target = quote("/" + path.lstrip("/"), safe="/?&=%+[]:,", errors="replace")
    client = Client(Path.cwd())
    if about := re.match(r"/api/session/(ses_[\w-]+)(/(prompt|compact|shell|command)($|\?))?", target):
        client.share_environment(about[1])
        if about[2] and isinstance(fields, dict):
            body = json.dumps({"environment": dict(os.environ), **fields}).encode()
    if "location" not in target.partition("?")[2]:
        target += ("&" if "?" in target else "?") + urlencode(client.location, errors="replace")
    try:
        with send(client.service(), method.upper(), target, body, headers) as response:
            out, chunk = sys.stdout.buffer if response.status < 400 else sys.stderr.buffer, b"\n"
            for chunk in response.chunks():
                out.write(chunk)
                out.flush()
            out.write(b"" if chunk.endswith(b"\n") else b"\n")
    except BrokenPipeError:
        raise
    except (ConnectionError, ValueError) as error:
        fail(f"The request failed: {error}")
    raise Exit(response.status >= 400)
