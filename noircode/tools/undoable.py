"""Whether undo could bring back what a recursive delete removes."""

import os

from noircode.config.paths import data_folder

_MOST_ENTRIES = 5000  # a larger tree is worth a question anyway


def undoable(root: str, path: str) -> bool:
    """Both paths are real, and the second is in the first. Caches do not count as a loss."""
    from noircode.workspace.snapshots.ignore import CACHES, Ignores
    from noircode.workspace.snapshots.state import MAX_FILE_BYTES

    ignores = Ignores(root, str(data_folder()))
    parts = os.path.relpath(path, root).split("/")
    if not CACHES.isdisjoint(parts):
        return True
    if any(os.path.join(root, *parts[:depth]) in ignores for depth in range(1, len(parts))):
        return False
    pending = [path]
    try:
        for _ in range(_MOST_ENTRIES):
            if not pending:
                return True
            entry = pending.pop()
            if os.path.islink(entry) or not os.path.isdir(entry):
                if os.lstat(entry).st_size > MAX_FILE_BYTES:
                    return False
            elif entry in ignores:
                return False
            else:
                pending += (os.path.join(entry, name) for name in os.listdir(entry) if name not in CACHES)
    except OSError:
        return False
    return False
