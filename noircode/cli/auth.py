"""`noircode auth`"""

import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.cli.options import provider_ids
from noircode.client.api import Client, api_path
from noircode.protocol.messages import Json
from noircode.protocol.text import printable

app = new_app()
SOURCES = {"config": "the config file", "stored": "noircode auth login"}


@app.callback()
def auth() -> None:
    """Store, list and remove API keys."""


@app.command()
def login(
    provider: Annotated[
        str | None, Argument(help="Such as anthropic; asked for if left out.", autocompletion=provider_ids)
    ] = None,
    check: Annotated[bool, Option(help="Try the key before storing it.")] = True,
) -> None:
    """Store an API key, typed at a hidden prompt or piped to stdin."""
    client = Client(Path.cwd())
    chosen = _choose(client.get("/api/provider", client.location), provider)
    if sys.stdin.isatty():
        if chosen["keysPage"]:
            print(f"Create a key at {chosen['keysPage']}")
        key = getpass(printable(f"API key for {chosen['name']}: "))
    else:
        key = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not key.strip():
        fail("No key was given. Pipe it to stdin, or run this in a terminal.", 2)
    stored = client.call(
        "PUT", api_path("provider", chosen["id"], "key"), {"key": key, "check": check}, client.location
    )
    print(printable(f"Stored the key for {chosen['name']}{'' if stored['checked'] else ', unchecked'}."))
    if (source := stored["provider"]["keySource"]) != "stored":
        print(printable(f"The key from {SOURCES.get(source, source)} comes first. Remove that to use this one."))
    elif model := client.get("/api/model/default", client.location):
        print(printable(f"New sessions use {model['providerID']}/{model['id']}. `noircode models` lists the rest."))


@app.command("list")
def list_keys() -> None:
    """Show which providers have a key, and where it comes from."""
    client = Client(Path.cwd())
    found = [provider for provider in client.get("/api/provider", client.location) if provider["keySource"]]
    for provider in found:
        print(printable(f"{provider['id']:12} {SOURCES.get(provider['keySource'], provider['keySource'])}"))
    if not found:
        print("No keys. Add one with `noircode auth login`.", file=sys.stderr)


@app.command()
def logout(provider: str) -> None:
    """Remove a stored key."""
    client = Client(Path.cwd())
    left = client.call("DELETE", api_path("provider", provider, "key"), query=client.location)
    print(printable(f"Removed the stored key for {left['name']}."))
    if source := left["keySource"]:
        print(printable(f"There is still one in {SOURCES.get(source, source)}."))


def _choose(providers: list[Json], wanted: str | None) -> Json:
    hosted = [provider for provider in providers if not provider["local"]]
    if wanted is None:
        if not sys.stdin.isatty():
            fail("Name the provider, as in `noircode auth login anthropic`.", 2)
        for number, provider in enumerate(hosted, 1):
            print(printable(f"{number:3}. {provider['name']}{' (has a key)' if provider['keySource'] else ''}"))
        wanted = typer.prompt("Provider")
    names = {str(number): provider for number, provider in enumerate(hosted, 1)}
    for provider in providers:
        names |= dict.fromkeys((provider["id"].lower(), provider["name"].lower()), provider)
    if not (chosen := names.get(wanted.strip().lower())):
        fail(f"There is no provider {wanted!r}. There are: {', '.join(provider['id'] for provider in providers)}.", 2)
    return chosen
