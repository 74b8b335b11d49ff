"""Tell keywords, strings and the like apart, for an interface to colour."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

lazy from pygments.lexers import get_lexer_by_name
lazy from pygments.util import ClassNotFound

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_HIGHLIGHTED = 60_000  # characters; a lexer would take too long over more
_ALIASES = {"h": "c", "hpp": "cpp", "cc": "cpp", "yml": "yaml", "mjs": "js", "pyi": "py", "kt": "kotlin", "txt": ""}
_ROLES = {
    "Comment": "comment",
    "Keyword.Constant": "number",
    "Keyword.Type": "type",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String.Doc": "comment",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Function": "function",
    "Name.Decorator": "function",
    "Name.Tag": "function",
    "Name.Class": "type",
    "Name.Builtin": "type",
    "Name.Exception": "type",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
    "Generic.Heading": "bold",
    "Generic.Subheading": "muted",
}


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(_ALIASES.get(language, language), stripnl=False)
    except ClassNotFound:
        return None


@cache
def _role(token: object) -> str:
    name = str(token).removeprefix("Token.")
    return next((role for prefix, role in _ROLES.items() if name.startswith(prefix)), "")


def language_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[2]


def coloured(code: str, language: str) -> list[tuple[str, str]]:
    """Pieces of the code with their roles, and a final newline."""
    if not (language and len(code) <= MAX_HIGHLIGHTED and (lexer := _lexer(language.lower()))):
        return [(code + "\n", "")]
    return [(text, _role(token)) for token, text in lexer.get_tokens(code + "\n")]
