"""What the page is to do after an action."""

from typing import TypedDict

from noircode.server.routes.prompts import FileReference


class Draft(TypedDict):
    text: str
    files: list[FileReference]


class Outcome(TypedDict, total=False):
    go: str  # to this address
    dialog: str  # open the one at this address
    withdraw: str  # empty the composer, if it holds just this text
    draft: Draft  # put this into the composer, before what is there
    notice: str
