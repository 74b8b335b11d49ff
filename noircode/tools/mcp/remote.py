"""What comes back from the SDK, in terms that can be imported without it."""

from typing import NamedTuple

from noircode.protocol.messages import Json


class RemoteTool(NamedTuple):
    name: str
    description: str
    parameters: Json
    read_only: bool


class Lost(Exception):
    """The server cannot be reached, or no longer."""

    def __init__(self, message: str, *, needs_auth: bool = False, refused: bool = False) -> None:
        super().__init__(message)
        self.needs_auth = needs_auth
        self.refused = refused  # the call surely did not run
