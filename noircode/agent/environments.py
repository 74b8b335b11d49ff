"""The environments of clients. They hold secrets, so they live in memory alone."""

import hashlib
import os
from collections import OrderedDict
from collections.abc import Mapping

from noircode.protocol.sessions import InboxItem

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


class Environments:
    """By prompt id, session id or folder: those three cannot collide."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, Environment] = OrderedDict()

    def remember(self, variables: Environment, *keys: str) -> None:
        for key in keys:
            self._known[key] = variables
            self._known.move_to_end(key)
        while len(self._known) > REMEMBERED:
            self._known.popitem(last=False)

    def at(self, directory: str | os.PathLike[str]) -> Environment:
        """That of the last client seen in a folder, or else the server's."""
        return self._known.get(os.fspath(directory), os.environ)

    def of(self, item: InboxItem, root_session: str) -> Environment | None:
        """None when the prompt came with one that the server has not been sent again since a restart."""
        if "environment" not in item:
            return os.environ
        own = self._known.get(item["id"], self._known.get(item["payload"].get("metadata", {}).get("rootItem", "")))
        if own is not None or belongs_to_one_client(item):
            return own
        return os.environ if fingerprint(os.environ) == item["environment"] else self._known.get(root_session)
