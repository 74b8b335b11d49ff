"""Invite, list and revoke devices. These routes take only the password."""

import asyncio
import re
from ipaddress import IPv4Address
from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.errors import Conflict, Invalid
from noircode.server.auth import LOOPBACK_HOST
from noircode.server.fields import Name
from noircode.server.pairing import Device
from noircode.server.routing import Routes, validated
from noircode.server.state import App
lazy from noircode.server.certificate import fingerprint
lazy from noircode.server.web.render import warm_up

routes = Routes()
_ORIGIN = re.compile(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?")


class PairBody(TypedDict, total=False):
    name: Name
    url: Annotated[str, Field(max_length=300, description="A tunnel's address")]
    listen: Annotated[str, Field(max_length=30, description="ADDRESS[:PORT] of this computer, to serve over TLS")]


class Link(TypedDict):
    id: str  # of the device that it will pair
    url: str
    expires: int
    fingerprint: NotRequired[str]  # of the certificate, with `listen`


def _tunnel_origin(url: str) -> str:
    """As a browser will write it."""
    if not (parts := _ORIGIN.fullmatch(url.strip().lower())):
        raise Invalid(f"Give the tunnel's address with no path, like https://box.example.net, not {url!r}.")
    scheme, host, port = parts.groups("")
    if scheme == "http" and not LOOPBACK_HOST.fullmatch(host):
        raise Invalid("Plain http would show your sessions to the network. Give an https address.")
    return f"{scheme}://{host}{'' if (scheme, port) in (('https', ':443'), ('http', ':80')) else port}"


def _own_address(listen: str) -> tuple[str, int]:
    host, _, port = listen.strip().partition(":")
    try:
        if not IPv4Address(host).is_unspecified and 0 <= int(port or 0) < 2**16:
            return host, int(port or 0)
    except ValueError:
        pass
    raise Invalid(f"Give one IPv4 address of this computer, like 192.168.1.20 or 192.168.1.20:8443, not {listen!r}.")


@routes.post("/api/pair")
async def invite(app: App, body: PairBody) -> Link:
    """A link that pairs one browser. It works once, within five minutes."""
    if app.identity.private:
        raise Conflict("A standalone server takes no devices.")
    if "url" in body and "listen" in body:
        raise Invalid("Choose a tunnel or an address to listen on, not both.")
    origin = _tunnel_origin(body["url"]) if "url" in body else app.identity.url
    await asyncio.to_thread(lambda: warm_up())  # so that the thread does the import too
    try:
        if direct := "listen" in body:
            origin = await app.remote.listen(*_own_address(body["listen"]))
        device, code = app.pairing.invite(origin, body.get("name", ""), direct)
    finally:
        app.remote.review()
    link: Link = {"id": device["id"], "url": f"{origin}/pair/{code}", "expires": device["expires"]}
    if direct:
        link["fingerprint"] = fingerprint()
    return link


@routes.get("/api/pair/device")
async def list_devices(app: App) -> list[Device]:
    return [validated(Device, record) for record in app.pairing.devices()]  # which leaves out the hashes


@routes.delete("/api/pair/device/{deviceID}")
async def revoke(app: App, deviceID: str) -> None:
    """Its event streams end at once."""
    app.pairing.revoke(deviceID)
    app.remote.review()


@routes.delete("/api/pair/device")
async def revoke_all(app: App) -> None:
    """Every device, and every open link."""
    app.pairing.revoke(None)
    app.remote.review()
