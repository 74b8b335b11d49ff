"""Whether undo could bring back what a command deletes."""

import os
from collections.abc import Sequence
from fnmatch import fnmatch

from noircode.config.paths import data_folder
from noircode.workspace.snapshots.ignore import CACHES, Ignores
from noircode.workspace.snapshots.state import MAX_FILE_BYTES

_MOST_ENTRIES = 10_000  # more is worth a question anyway
_COMPILED = (".pyc", ".pyo", ".o")


class Undoable:
    """For one command line in the project at the real path `root`. Caches and compiled files are no loss."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._ignores = Ignores(root, str(data_folder()))
        self._left = _MOST_ENTRIES

    def __call__(self, path: str, named: Sequence[str]) -> bool:
        """With patterns in `named`, only what has such a name is deleted, at any depth."""
        parts = os.path.relpath(path, self.root).split("/")
        above = [os.path.join(self.root, *parts[:depth]) for depth in range(1, len(parts))]
        only_caches = named and all(name in CACHES or name.endswith(_COMPILED) for name in named)
        if only_caches or any(map(_is_cache, above)):
            return True
        try:
            return self._search(path, named, all(folder not in self._ignores for folder in above))
        except OSError:
            return False

    def _search(self, path: str, named: Sequence[str], covered: bool) -> bool:
        pending = [(path, not named, covered)]
        while pending and self._left:
            self._left -= 1
            entry, doomed, covered = pending.pop()
            doomed = doomed or any(fnmatch(os.path.basename(entry).lower(), name.lower()) for name in named)
            if os.path.islink(entry) or not os.path.isdir(entry):
                kept = covered and os.lstat(entry).st_size <= MAX_FILE_BYTES
                if doomed and not (kept or entry.endswith(_COMPILED)):
                    return False
            elif entry == self.root or not _is_cache(entry):
                covered = covered and (entry == self.root or entry not in self._ignores)
                pending += ((os.path.join(entry, name), doomed, covered) for name in os.listdir(entry))
        return not pending


def _is_cache(folder: str) -> bool:
    return os.path.basename(folder) in CACHES or os.path.isfile(f"{folder}/CACHEDIR.TAG")
