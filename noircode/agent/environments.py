"""The environments of clients. They hold secrets, so they live in memory alone."""

import hashlib
import os
from collections.abc import Iterable, Mapping

from cachetools import LRUCache

from noircode.protocol.sessions import InboxItem

Environment = Mapping[str, str]
MAX_ENVIRONMENTS = 256
MAX_PROMPTS = 20_000
_PASSING = ("_", "PWD", "OLDPWD", "SHLVL", "LC_CTYPE")


def fingerprint(environment: Environment) -> str:
    """Tells whether two environments are the same, and nothing of what they hold."""
    lasting = sorted(entry for entry in environment.items() if entry[0] not in _PASSING)
    return hashlib.sha256(ascii(lasting).encode()).hexdigest()[:16]


def belongs_to_one_client(item: InboxItem) -> bool:
    """An unattended prompt, such as one from `run`, must not outlive its sender."""
    return item.get("options", {}).get("unattended", False)


class Environments:
    def __init__(self) -> None:
        self._by_fingerprint = LRUCache[str, Environment](MAX_ENVIRONMENTS)
        self._latest = LRUCache[str, Environment](MAX_ENVIRONMENTS)  # by session id or folder
        self._vouched_for = LRUCache[str, None](MAX_PROMPTS)  # prompts whose sender has been here since the start

    def remember(self, variables: Environment, *places: str) -> None:
        self._by_fingerprint[fingerprint(variables)] = variables
        self._latest.update(dict.fromkeys(places, variables))

    def senders_present(self, prompt_ids: Iterable[str]) -> None:
        self._vouched_for.update(dict.fromkeys(prompt_ids))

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
