"""Parse a line of bash into its commands and redirections, and all that is unclear about it."""

from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

lazy import tree_sitter
lazy import tree_sitter_bash

from noircode.permissions.shell.heredocs import STAND_IN, HereDocument, cut_first
from noircode.permissions.shell.syntax import DEEPEST, TOO_INVOLVED, Walker
from noircode.permissions.shell.words import Command, Redirect

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MOST_BYTES = 256 * 1024
_MOST_HERE_DOCUMENTS = 25
_MOST_REPAIRS = 10
# The grammar's C code crashes on some characters beyond ASCII. To bash they are all just part of a word.
_ASCII = bytes(range(128)) + b"%" * 128


@dataclass
class Script:
    """What has been found so far. Scripts inside the line, as for `sh -c`, add to it."""

    home: str
    commands: list[Command] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why something else might run too
    variables: dict[str, str] = field(default_factory=dict)  # the last value seen, which is only a guess
    backgrounds: bool = False
    depth: int = 0

    def parse(self, text: str, repeats: bool = False) -> list[Command]:
        """Add a script, and return its commands."""
        source = text.encode(errors="replace")
        if len(source) > MOST_BYTES or self.depth > DEEPEST:
            self.doubts.append(TOO_INVOLVED)
            return []
        root = _tree(source)
        documents: dict[str, HereDocument] = {}
        while b"<<" in source and STAND_IN not in text and len(documents) < _MOST_HERE_DOCUMENTS:
            if not (cut := cut_first(source, root, len(documents))):
                break
            source, documents[f"{STAND_IN}{len(documents)}"] = cut
            root = _tree(source)
        commands, redirects, doubts = len(self.commands), len(self.redirects), len(self.doubts)
        for _ in range(_MOST_REPAIRS):
            del self.commands[commands:], self.redirects[redirects:], self.doubts[doubts:]
            walker = Walker(self, source, dict(documents), repeats)
            walker.program(root)
            if not walker.repairs:
                break
            source = _repaired(source, walker.repairs)
            root = _tree(source)
        return self.commands[commands:]


def _repaired(source: bytes, insertions: dict[int, bytes]) -> bytes:
    places = sorted(insertions)
    pieces = (source[start:end] for start, end in zip([0, *places], [*places, None], strict=True))
    return next(pieces) + b"".join(insertions[place] + piece for place, piece in zip(places, pieces, strict=True))


def _tree(source: bytes) -> Node:
    return _parser().parse(source.translate(_ASCII)).root_node


@cache
def _parser() -> Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
