"""The environments of clients. They hold secrets, so they live in memory alone."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import TypeVar

from noircode.protocol.sessions import InboxItem

T = TypeVar("T")
Environment = Mapping[str, str]
REMEMBERED = 256
_PASSING = ("_", "PWD", "OLDPWD", "SHLVL", "LC_CTYPE")


def fingerprint(environment: Environment) -> str:
    """Tells whether two environments are the same, and nothing of what they hold."""
    lasting = sorted(entry for entry in environment.items() if entry[0] not in _PASSING)
    return hashlib.sha256(ascii(lasting).encode()).hexdigest()[:16]


def belongs_to_one_client(item: InboxItem) -> bool:
    """An unattended prompt, such as one from `run`, must not outlive its sender."""
    return item.get("options", {}).get("unattended", False)


def _keep(recent: dict[str, T], key: str, value: T, most: int = REMEMBERED) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]


class Environments:
    def __init__(self) -> None:
        self._by_fingerprint: dict[str, Environment] = {}
        self._latest: dict[str, Environment] = {}  # by session id or folder
        self._vouched_for: dict[str, None] = {}  # prompts whose sender has been here since the start

    def remember(self, variables: Environment, *places: str) -> None:
        _keep(self._by_fingerprint, fingerprint(variables), variables)
        for place in places:
            _keep(self._latest, place, variables)

    def senders_present(self, prompt_ids: Iterable[str]) -> None:
        for id in prompt_ids:
            _keep(self._vouched_for, id, None, 20_000)

    def at(self, directory: str | os.PathLike[str]) -> Environment:
        """That of the last client seen in a folder, or else the server's."""
        return self._latest.get(os.fspath(directory), os.environ)

    def of(self, item: InboxItem, root_session: str) -> Environment | None:
        """None when the prompt came with one that the server has not been sent again since a restart."""
        if "environment" not in item:
            return os.environ
        origin = item["payload"].get("metadata", {}).get("rootItem", item["id"])
        if belongs_to_one_client(item) and origin not in self._vouched_for:
            return None
        if (known := self._by_fingerprint.get(item["environment"])) is not None:
            return known
        return os.environ if fingerprint(os.environ) == item["environment"] else self._latest.get(root_session)
