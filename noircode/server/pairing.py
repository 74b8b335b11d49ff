"""One-use links, and the devices that opened them. Secrets are kept only as hashes."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypedDict

import anyio

from noircode.agent.errors import Conflict, NotFound
from noircode.config.records import read_records, write_records
from noircode.protocol.ids import now_ms

LINK_MS = 5 * 60_000
DEVICE_MS = 90 * 86_400_000
MAX_DEVICES = 100  # open links count too
_FILE = "devices.json"
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "Chrome": "Chrome", "CriOS": "Chrome"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Mac", "Windows", "Linux")


class Device(TypedDict):
    id: str
    name: str
    origin: str  # the only address at which its cookie counts
    direct: bool  # the server itself listens there, over TLS
    created: int
    expires: int


class Record(Device):
    cookie: str
    key: str  # empty when the cookie alone will do


class Credentials(NamedTuple):
    cookie: str
    key: str


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _name_for(user_agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if f"{mark}/" in user_agent), "")
    if system := next((name for name in _SYSTEMS if name in user_agent), ""):
        return f"{browser or 'Safari'} on {system}"
    return re.sub(r"[^\w./ -]", "", user_agent)[:40] or "Unknown"


class Pairing:
    def __init__(self) -> None:
        self._links: dict[str, Device] = {}  # by the hash of their code; a restart forgets them
        self._reading: dict[anyio.CancelScope, str] = {}

    def devices(self) -> list[Record]:
        return [device for device in read_records(_FILE, Record) if device["expires"] > now_ms()]

    def expected(self) -> list[Device]:
        """Those that are paired, and those that have an open link."""
        self._links = {code: link for code, link in self._links.items() if link["expires"] > now_ms()}
        return [*self.devices(), *self._links.values()]

    def invite(self, origin: str, name: str = "", direct: bool = False) -> tuple[Device, str]:
        """The device to be, and the code of its link."""
        if len(self.expected()) >= MAX_DEVICES:
            raise Conflict(f"There are {MAX_DEVICES} devices and open links. `noircode pair revoke` makes room.")
        code, id, now = secrets.token_urlsafe(18), f"dev_{secrets.token_hex(4)}", now_ms()
        link = Device(id=id, name=name, origin=origin, direct=direct, created=now, expires=now + LINK_MS)
        self._links[digest(code)] = link
        return link, code

    def link(self, code: str) -> Device | None:
        link = self._links.get(digest(code))
        return link if link and link["expires"] > now_ms() else None

    def redeem(self, code: str, user_agent: str, keyed: bool, old_cookies: list[str]) -> Credentials:
        """Use up an open link. A browser that pairs again replaces itself."""
        device, replaced = self._links.pop(digest(code)), set(map(digest, old_cookies))
        device.update({"name": device["name"] or _name_for(user_agent), "expires": now_ms() + DEVICE_MS})
        cookie, key = secrets.token_urlsafe(32), secrets.token_urlsafe(32) if keyed else ""
        record: Record = {**device, "cookie": digest(cookie), "key": key and digest(key)}
        others = [d for d in self.devices() if d["cookie"] not in replaced or d["origin"] != device["origin"]]
        self._keep([*others, record])
        return Credentials(cookie, key)

    def revoke(self, id: str | None) -> None:
        """One device or open link, or with None all of them."""
        if id and all(device["id"] != id for device in self.expected()):
            raise NotFound(f"There is no device {id}. `noircode pair list` shows them.")
        self._links = {code: link for code, link in self._links.items() if id not in (None, link["id"])}
        self._keep([device for device in self.devices() if device["id"] != id] if id else [])

    @contextmanager
    def until_revoked(self, device: Device) -> Iterator[None]:
        with anyio.CancelScope() as scope:
            self._reading[scope] = device["id"]
            try:
                yield
            finally:
                del self._reading[scope]

    def _keep(self, devices: list[Record]) -> None:
        write_records(_FILE, devices)
        kept = {device["id"] for device in devices}
        for scope, id in self._reading.items():
            if id not in kept:
                scope.cancel()
