"""Which folders snapshots stay out of. Ignored files in other folders are covered like any file."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any

lazy from pathspec import GitIgnoreSpec

from noircode.workspace.snapshots.git import git_folder, tracked_folders
from noircode.workspace.snapshots.state import is_under

CACHES = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
_NEVER = CACHES | {".git", ".hg", ".jj", ".svn"}
_BY_DEFAULT = frozenset({"node_modules", ".venv"})


class Ignores:
    """Reads each ignore file once, so make a new one when any changes."""

    def __init__(self, root: str, *own: str, locations: Collection[str] = ()) -> None:
        self.root, self.own = root, own
        self.locations = locations  # where sessions were opened: covered, whatever ignores them
        self.roots = {root}  # the rules from above stop at these, and at repositories
        self.rules: dict[str, list[tuple[str, GitIgnoreSpec]]] = {}
        self.repositories: dict[str, str] = {}

    def __contains__(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        if name in _NEVER or folder in self.own:
            return True
        verdicts = (spec.check_file(f"{folder[len(base) :]}/").include for base, spec in self._rules(parent))
        if not next((verdict for verdict in verdicts if verdict is not None), name in _BY_DEFAULT):
            return False
        if below := {location for location in self.locations if is_under(location, {folder})}:
            self.roots |= below
            return False
        # A repository inside another is often ignored by it, and git ignores nothing that it tracks.
        return not os.path.lexists(f"{folder}/.git") and folder not in tracked_folders(self.repositories[parent])

    def _rules(self, folder: str) -> list[tuple[str, GitIgnoreSpec]]:
        """The nearest first. Those of an outer repository do not reach into an inner one."""
        if folder not in self.rules:
            git, parent = git_folder(folder), os.path.dirname(folder)
            top = git or folder in self.roots
            inherited = [] if top else self._rules(parent)
            self.repositories[folder] = folder if top else self.repositories[parent]
            lines = (_patterns(f"{git}/info/exclude") if git else []) + _patterns(f"{folder}/.gitignore")
            own = [(os.path.join(folder, ""), _compile(lines))] if lines else []
            self.rules[folder] = own + inherited
        return self.rules[folder]


def _patterns(path: str) -> list[str]:
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return [line for line in file.read().split("\n") if line.strip() and not line.startswith("#")]
    return []


def _compile(lines: list[str]) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError):  # git skips a malformed pattern too
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
