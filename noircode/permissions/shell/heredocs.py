"""Cut here-documents out of a script. The parser misreads whatever shares a line with one."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

STAND_IN = "here-document#"

_START = re.compile(
    rb"""<<(?P<tabs>-?)[ \t]*(?:(?P<bare>[\w.-]+)|\\([\w.-]+)|'([\w. -]+)'|"([\w. -]+)")(?![^ \t\n;&|<>])"""
)
# The rest of its line leaves nothing open, so the body starts after the next newline.
_REST = re.compile(rb"""(?:[^'"\\`()\[{#\n]|\{\w+\}|\\.|'[^'\n]*'|"(?:[^"\\`(\[{\n]|\{\w+\})*+")*+(?: #.*)?\n""")


class HereDocument(NamedTuple):
    body: str
    expands: bool


def cut_first(source: bytes, root: Node, number: int) -> tuple[bytes, HereDocument] | None:
    """The script with a `<` from a stand-in name in place of its first here-document, if that is a plain one."""
    start = next((match for match in _START.finditer(source) if _is_operator(root, match.start())), None)
    rest = start and _REST.match(source, start.end())
    if not start or not rest:
        return None
    delimiter = start[start.lastindex or 0]
    lead = rb"^\t*" if start["tabs"] else b"^"
    # Inside `$(...)`, bash also ends it at `EOF)`.
    end = re.compile(lead + re.escape(delimiter) + rb"(\n|\Z|.*\))", re.MULTILINE).search(source, rest.end())
    if not end or end[1].endswith(b")"):
        return None
    body = source[rest.end() : end.start()].decode(errors="replace")
    remaining = source[: start.start()] + f"<{STAND_IN}{number}".encode() + rest[0] + source[end.end() :]
    return remaining, HereDocument(body, expands=start["bare"] is not None)


def _is_operator(root: Node, at: int) -> bool:
    node = root.descendant_for_byte_range(at, at + 2)
    if not (node and node.start_byte == at and node.next_sibling and node.next_sibling.type == "heredoc_start"):
        return False
    for _ in range(100):
        if (node := node.parent) is None:
            return True
        if (first := node.child(0)) and first.type == "`":
            break
    return False
