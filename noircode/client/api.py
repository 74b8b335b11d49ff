"""Call the server. Blocking, and safe to share between threads."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from noircode import __version__
from noircode.client.errors import ApiError, Unreachable
from noircode.client.http import Response, send
from noircode.client.service import ensure_service, release_number, wait_until_gone
from noircode.config.service import Service
from noircode.protocol.ids import new_id

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import InboxItem

TRIES = 4
_REPEATABLE_POSTS = ("/reply", "/interrupt", "/agent", "/model")


def api_path(*parts: str) -> str:
    return "/".join(("/api", *(quote(part, safe="", errors="replace") for part in parts)))


def session_path(session_id: str, *rest: str) -> str:
    return api_path("session", session_id, *rest)


class Client:
    """Starts the service when it is needed, again if it dies, and tells it this process's environment."""

    def __init__(self, directory: Path | None = None, service: Service | None = None) -> None:
        self.directory = directory
        self.warning: str | None = None  # set when the server is of another version
        self._private = service
        self._introduced: Service | None = None

    @property
    def location(self) -> Json:
        """The query that names this client's folder."""
        return {"location[directory]": str(self.directory)} if self.directory else {}

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self.call("GET", path, query=query)

    def post(self, path: str, body: object = None) -> Any:
        return self.call("POST", path, body)

    def call(self, method: str, path: str, body: object = None, query: Mapping[str, Any] | None = None) -> Any:
        """The reply's `data`, or all of a reply that has no envelope."""
        reply = self.request(method, path, body, query)
        return reply.get("data", reply) if isinstance(reply, dict) else reply

    def request(self, method: str, path: str, body: object = None, query: Mapping[str, Any] | None = None) -> Any:
        """The whole reply. A request that is safe to repeat is repeated if the server dies under it."""
        repeatable = method in ("GET", "PUT", "PATCH") or path.endswith(_REPEATABLE_POSTS)
        repeatable = repeatable or (isinstance(body, dict) and "id" in body)
        tries_left = TRIES
        while True:
            try:
                return self._exchange(self.service(), method, with_query(path, query), body)
            except ApiError as error:
                if error.status == 409 and path.endswith("/reply") and tries_left < TRIES:
                    return None  # The first try was stored after all.
                raise
            except OSError as error:
                tries_left -= 1
                if not tries_left or not (repeatable or isinstance(error, ConnectionRefusedError)):
                    raise Unreachable(f"Lost the server ({error}). See `noircode service logs`.") from None
                time.sleep(0.1)

    def submit(self, session_id: str, route: str, **fields: Any) -> InboxItem:
        """Post work, such as a `prompt`, to run once and with this process's environment."""
        body = {"id": new_id("msg"), "environment": dict(os.environ), **fields}
        item: InboxItem = self.post(session_path(session_id, route), body)
        return item

    def share_environment(self, session_id: str, prompt_id: str | None = None) -> None:
        """Let a session's turns that were cut off by a restart go on."""
        if self.directory:
            self.call(
                "PUT", "/api/environment", {**self._environment(), "sessionID": session_id, "promptID": prompt_id}
            )

    def service(self) -> Service:
        service = self._private or ensure_service()
        if service != self._introduced:
            service = self._agree_on_version(service)
            if self.directory:
                self._exchange(service, "PUT", "/api/environment", self._environment())
            self._introduced = service
        return service

    def _environment(self) -> Json:
        return {"directory": str(self.directory), "variables": dict(os.environ)}

    def _agree_on_version(self, service: Service) -> Service:
        """A newer client replaces an idle server. An older one never does."""
        if release_number(service.version) < release_number(__version__):
            with suppress(ApiError):
                self._exchange(service, "POST", "/api/service/retire", None)
                wait_until_gone(service, 10)
                service = ensure_service()
        self.warning = version_mismatch(service)
        return service

    def _exchange(self, service: Service, method: str, target: str, body: object) -> Any:
        data = None if body is None else json.dumps(body).encode()
        with send(service, method, target, data) as response:
            reply = checked(response).read()
        return json.loads(reply) if reply else None


def version_mismatch(service: Service) -> str | None:
    if service.version == __version__:
        return None
    older = release_number(service.version) < release_number(__version__)
    advice = "It is replaced once it is idle." if older else "Upgrade this copy."
    return f"The service is version {service.version} and this client is {__version__}. {advice}"


def with_query(path: str, query: Mapping[str, Any] | None) -> str:
    given = {key: value for key, value in (query or {}).items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def checked(response: Response) -> Response:
    if response.status < 300:
        return response
    try:
        error = json.loads(response.read())
    except ValueError:
        error = {}
    raise ApiError(
        response.status, error.get("_tag", "Error"), error.get("message", f"The server answered {response.status}.")
    )
