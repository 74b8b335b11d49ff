"""`noircode mcp`"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
lazy import asyncio
lazy import shlex

from typer import Argument, Option
lazy from mcp.client.oauth import OAuthError, authorize_in_browser

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.client.figures import counted
from noircode.protocol.text import printable
lazy from noircode.client.api import Client
lazy from noircode.config.load import load_settings
lazy from noircode.config.paths import CONFIG_NAME, config_file, project_root
lazy from noircode.config.section import ConfigError
lazy from noircode.server.settings_file import table_in
lazy from noircode.tools.mcp.oauth import user_auth
lazy from noircode.tools.mcp.target import target_of

if TYPE_CHECKING:
    from noircode.config.schema import McpSettings

app = new_app()
WAIT_SECONDS = 20
Name = Annotated[str, Argument(metavar="NAME")]
InProject = Annotated[bool, Option("--project", help="In this project's noircode.toml, not in your own.")]


@app.callback()
def mcp() -> None:
    """Add, list, sign in to and remove MCP servers."""


@app.command()
def add(
    name: Name,
    target: Annotated[list[str], Argument(metavar="URL | -- COMMAND...")],
    env: Annotated[list[str] | None, Option("-e", "--env", metavar="NAME=VALUE", help="For a command.")] = None,
    header: Annotated[list[str] | None, Option("-H", "--header", metavar="'NAME: VALUE'", help="For a URL.")] = None,
    project: InProject = False,
) -> None:
    """Add a server. A value may name a variable as '${NAME}', which keeps a key out of the file."""
    if not re.fullmatch(r"[A-Za-z][\w-]{0,39}", name, re.ASCII):
        fail("A server's name starts with a letter, and has up to 40 letters, digits, - and _.", 2)
    server: dict[str, Any]
    if target[0].lower().startswith(("http://", "https://")):
        if env or target[1:]:
            fail("A URL takes no arguments and no --env. Use --header.", 2)
        server = {"url": target[0], "headers": _pairs(header, ":")}
    else:
        if header:
            fail("--header is for a URL, which starts with http:// or https://.", 2)
        server = {"command": _command(target, project), "env": _pairs(env, "=")}
    with _servers_in(path := _file(project)) as servers:
        if name in servers:
            fail(f"{path} already has a server {name}. Remove it first, or choose another name.", 2)
        servers[name] = {key: value for key, value in server.items() if value}
    print(
        f"Added {name} to {path}. " + ("Run `noircode trust` to allow it." if project else "See `noircode mcp list`.")
    )


@app.command("list")
def list_servers(as_json: Annotated[bool, Option("--json")] = False) -> None:
    """Connect to this folder's servers, and show how each is."""
    client = Client(Path.cwd())
    servers = client.get("/api/mcp", client.location | {"wait": WAIT_SECONDS})
    if as_json:
        print(json.dumps(servers))
        return
    width = max((len(server["name"]) for server in servers), default=0)
    for server in servers:
        status, tools = server["status"], counted(len(server["tools"]), "tool")
        print(printable(f"{server['name']:{width}}  {status['status']:10}  {tools:9}  {server['target']}"))
        if "error" in status:
            print(printable(f"  {status['error']}"))
    warnings = [text for text in client.get("/api/location", client.location)["warnings"] if "mcp" in text.lower()]
    for text in warnings or ([] if servers else ["There are no MCP servers. `noircode mcp add` adds one."]):
        print(printable(text))


@app.command()
def auth(name: Name, logout: Annotated[bool, Option("--logout", help="Forget the tokens instead.")] = False) -> None:
    """Sign in to a server in the browser."""
    target = target_of(_configured(name), Path.cwd(), os.environ, {})
    if target.problem or not target.url:
        fail(f"{name}: {target.problem or 'It runs as a command, so it takes its keys from `env`.'}", 2)
    try:
        user = user_auth(target.url, authorize_in_browser)
        asyncio.run(user.delete_tokens() if logout else user.authorize())
    except (OAuthError, ValueError) as error:
        fail(target.masked(f"{name}: {error}. If it takes a token instead, add it with an Authorization header."))
    print(f"Signed {'out of' if logout else 'in to'} {name}.")


@app.command()
def remove(name: Name, project: InProject = False) -> None:
    """Remove a server."""
    with _servers_in(path := _file(project)) as servers:
        if name not in servers:
            other = "without --project" if project else "with --project"
            fail(f"{path} has no server {name}. Try {other}; one in .mcp.json is removed there.", 2)
        del servers[name]
    print(f"Removed {name} from {path}.")


def _pairs(entries: list[str] | None, separator: str) -> dict[str, str]:
    parts = [entry.partition(separator) for entry in entries or ()]
    if not all(name.strip() and found for name, found, _ in parts):
        fail(f"Write each --env or --header as NAME{separator}VALUE.", 2)
    return {name.strip(): value.strip() if separator == ":" else value for name, _, value in parts}


def _command(words: list[str], project: bool) -> list[str]:
    """A server of the user's starts in whichever project is open, where `./server.py` would be another file."""
    if len(words) == 1 and not os.path.exists(words[0]):
        try:
            words = shlex.split(words[0]) or fail("The command is empty.", 2)
        except ValueError as error:
            fail(f"The command cannot be read: {error}.", 2)
    local = [word for word in words[1:] if os.path.isfile(word)] + [words[0]] * os.path.isfile(words[0])
    return [os.path.abspath(word) if word in local and not project else word for word in words]


def _file(project: bool) -> Path:
    return project_root(Path.cwd()) / CONFIG_NAME if project else config_file()


def _configured(name: str) -> McpSettings:
    try:
        settings = load_settings(Path.cwd())
    except ConfigError as error:
        fail(str(error), 2)
    if name not in settings.config.mcp:
        advice = "`noircode mcp list` shows them." if settings.trusted else "A project's need `noircode trust` first."
        fail(f"There is no MCP server {name}. {advice}", 2)
    return settings.config.mcp[name]


@contextmanager
def _servers_in(path: Path) -> Iterator[Any]:
    try:
        with table_in(path, "mcp") as servers:
            yield servers
    except ConfigError as error:
        fail(str(error), 2)
