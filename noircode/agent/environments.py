"""The environments of clients. They hold secrets, so they live in memory alone."""

import os
from collections import OrderedDict
from collections.abc import Mapping

from noircode.protocol.sessions import InboxItem

Environment = Mapping[str, str]
REMEMBERED = 256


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
        """None when the prompt came with one that no client has sent again since a restart."""
        if not item.get("hadEnvironment"):
            return os.environ
        return self._known.get(item["id"], self._known.get(root_session))
