"""Turn the nodes of one word into its value.

tree-sitter-bash is made for editors and passes over much that bash would run. So every piece of text
that it calls literal is checked here against bash's own rules, and any other is a doubt.
"""

import glob
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from noircode.permissions.shell.words import Word

if TYPE_CHECKING:
    from tree_sitter import Node

_BARE = re.compile(r"(?:\\[^\n]|[^ \t\n'\"`$;&|<>()\\])*+\$?")
_BARE_PIECE = re.compile(r"\\(.)|([^\\]+)", re.DOTALL)
_QUOTED = re.compile(r"(?:\\.|[^\"`$\\]|\$(?![\w({\[@*#?$!\\-]))*+", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r"\\\n|\\([\"`$\\])")
_ANSI_C = re.compile(r"\$'((?:\\.|[^'\\])*+)'", re.DOTALL)
_ANSI_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_BRACES = re.compile(r"\{[^{]*?(,|\.\.)")
_NAME = r"(?:\w+|[@*#?$!-])"
_VARIABLE = re.compile(rf"\$({_NAME})|\$\{{({_NAME})\}}", re.ASCII)
# Forms of `${...}` that neither run, assign nor evaluate anything.
_OPERAND = r"""(?:[^`$'"\\{}()<>\n]|\\[^\n]|\$\w+|\$\{\w+\}|"[\w ./-]*"|'[\w ./-]*')*+"""
_INERT = re.compile(
    rf"\$\{{#?{_NAME}(?:\[(?:\d+|[@*])\])?(?:(?::?[-+?]|[#%/^,]){_OPERAND}|:\d+(?::\d+)?)?\}}", re.ASCII
)
_INDEXED = re.compile(r"\$\{#?\w+(\[[\w$+-]+\]|(:[\w$ +-]+){1,2})\}")
_HERE_PIECE = re.compile(
    r"""\\[^\n]|`([^`\\]*+)`|\$\((?!\()((?:[^()'"`\\#<]|'[^'\\]*+'|"[^"`$\\]*+")*+)\)"""
    rf"|{_INERT.pattern}|(`|\\\n|\$[({{\[])"
)


class Reader(Protocol):
    """What a word needs of the parser around it."""

    def slice(self, start: int, end: int) -> str: ...
    def doubt(self, reason: str) -> None: ...
    def value(self, variable: str) -> tuple[str | None, bool]: ...
    def substitution(self, node: Node) -> None: ...
    def script(self, text: str) -> None: ...
    def arithmetic(self, node: Node) -> None: ...
    def evaluates(self, expression: str) -> None: ...
    def salvage(self, node: Node) -> None: ...


class _Piece(NamedTuple):
    text: str
    quoted: bool = True
    dynamic: bool = False


def read_word(nodes: Sequence[Node], reader: Reader) -> Word:
    """The nodes touch one another. Commands inside them go to the reader."""
    source = reader.slice(nodes[0].start_byte, nodes[-1].end_byte)
    pieces = [piece for node in nodes for piece in _pieces(node, reader)]
    if any(piece.text.endswith("$") and not piece.quoted for piece in pieces[:-1]):
        reader.doubt("it has a `$` whose meaning is unclear")
    if source == "~" or source.startswith("~/"):
        home, certain = reader.value("HOME")
        pieces[:1] = [_Piece(home or "~", dynamic=not certain), _Piece(pieces[0].text[1:], quoted=False)]
    bare = "".join("_" if piece.quoted else piece.text for piece in pieces)
    dynamic = any(piece.dynamic for piece in pieces) or bare.startswith("~") or "=~" in bare
    dynamic = dynamic or bool(_BRACES.search(bare)) or "]" in bare.partition("[")[2]
    pattern = None
    if "*" in bare or "?" in bare:
        pattern = "".join(glob.escape(piece.text) if piece.quoted else piece.text for piece in pieces)
    return Word(source, "".join(piece.text for piece in pieces), dynamic, pattern)


def read_here_text(body: str, reader: Reader) -> Word:
    """The body of a here-document whose delimiter is not quoted."""
    for match in _HERE_PIECE.finditer(body):
        if match[3]:
            reader.doubt("its here-document has an expansion that is too involved")
        elif inner := match[1] or match[2]:
            reader.script(inner)
    return Word(body, body, dynamic=any(character in body for character in "$`\\"))


def _pieces(node: Node, reader: Reader) -> Iterator[_Piece]:
    text, kind = reader.slice(node.start_byte, node.end_byte), node.type
    if kind in ("concatenation", "command_name", "variable_assignment") and _tiled(node):
        for child in node.children:
            yield from _pieces(child, reader)
    elif kind == "string":
        yield from _string(node, reader)
    elif kind == "raw_string" and text.count("'") == 2:
        yield _Piece(text[1:-1])
    elif kind == "ansi_c_string" and (match := _ANSI_C.fullmatch(text)):
        yield _Piece(_ANSI_ESCAPE.sub(_unescape, match[1]), dynamic="\\" in re.sub(r"\\[nt]", "", match[1]))
    elif kind.endswith(("expansion", "substitution")):
        yield _expansion(node, text, reader, quoted=False)
    elif kind == "array" and "[" not in text:
        for child in node.named_children:
            read_word([child], reader)
        yield _Piece(text, dynamic=True)
    elif kind != "subscript" and _BARE.fullmatch(text):
        for escaped, plain in _BARE_PIECE.findall(text):
            yield _Piece(escaped or plain, quoted=bool(escaped))
    else:
        reader.doubt(f"`{text[:40]}` is not understood")
        reader.salvage(node)
        yield _Piece(text, dynamic=True)


def _tiled(node: Node) -> bool:
    """Its children cover it, with nothing between them."""
    starts = [child.start_byte for child in node.children]
    return [*starts, node.end_byte] == [node.start_byte, *(child.end_byte for child in node.children)]


def _string(node: Node, reader: Reader) -> Iterator[_Piece]:
    def literal(start: int, end: int) -> _Piece:
        text = reader.slice(start, end)
        if not _QUOTED.fullmatch(text):
            reader.doubt("a quoted string has an expansion that is not understood")
        return _Piece(_QUOTED_ESCAPE.sub(r"\1", text))

    position = node.start_byte + 1
    if reader.slice(node.start_byte, position) != '"':
        reader.doubt("a quoted string is not understood")
    for child in node.named_children:
        if child.type != "string_content":
            text = reader.slice(child.start_byte, child.end_byte)
            expansion = text.lstrip(" \t\n")  # the parser counts the blanks before it as its own
            yield (before := literal(position, child.start_byte + len(text) - len(expansion)))
            if before.text.endswith("$"):
                reader.doubt("it has a `$` whose meaning is unclear")
            yield _expansion(child, expansion, reader, quoted=True)
            position = child.end_byte
    yield literal(position, node.end_byte - 1)


def _expansion(node: Node, text: str, reader: Reader, quoted: bool) -> _Piece:
    if match := _VARIABLE.fullmatch(text):
        value, certain = reader.value(match[1] or match[2])
        splits = not quoted and re.search(r"[\s*?\[]", value or " ") is not None
        return _Piece(text if value is None else value, dynamic=splits or not certain)
    if node.type == "arithmetic_expansion" or text.startswith("$(("):
        reader.arithmetic(node)
    elif _INDEXED.fullmatch(text) and not _INERT.fullmatch(text):
        reader.evaluates(text)
    elif node.type in ("command_substitution", "process_substitution"):
        reader.substitution(node)
    elif not _INERT.fullmatch(text):
        reader.doubt(f"the expansion `{text[:40]}` could run anything")
        reader.salvage(node)
    return _Piece(text, dynamic=True)


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] == "x" and code[1:]:
        return chr(int(code[1:], 16) or 32)
    if code[0] in "01234567":
        return chr(int(code, 8) or 32)
    return {"n": "\n", "t": "\t"}.get(code, code)
