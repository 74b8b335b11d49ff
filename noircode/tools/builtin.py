"""The built-in tools, in the order in which the model sees them."""

from typing import Any

from noircode.runtime.tool import Tool
from noircode.tools.edit import edit
from noircode.tools.glob import glob
from noircode.tools.grep import grep
from noircode.tools.patch import patch
from noircode.tools.question import question
from noircode.tools.read import read
from noircode.tools.scope import Scope
from noircode.tools.shell import shell
from noircode.tools.subagent import subagent
from noircode.tools.todo import todo
from noircode.tools.write import write

BUILT_IN_TOOLS: tuple[Tool[Any, Scope], ...] = (read, grep, glob, edit, write, patch, shell, todo, question, subagent)
FILE_WRITERS = frozenset({"edit", "write", "patch"})
