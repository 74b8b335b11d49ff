"""The Markdown that every interface reads."""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

MAX_DEPTH = 40
_PYTHON_NAME = re.compile(r"__[a-z_]{1,40}__(?=\.\w|\()")


def new_parser(breaks: bool = False, **more: Any) -> MarkdownIt:
    """Without HTML, and without references, which can multiply a text's size."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": breaks, "maxNesting": MAX_DEPTH}, **more)
    parser.inline.ruler.before("emphasis", "python_name", _python_name)
    return parser.enable(["table", "strikethrough"]).disable(["lheading", "reference"])


def _python_name(state: StateInline, silent: bool) -> bool:
    """`__init__.py` is a file, and not a bold word."""
    if found := _PYTHON_NAME.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)
