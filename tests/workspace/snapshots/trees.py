"""A folder as a plain value, to compare byte for byte."""

import os
import stat


def tree(root):
    """Each path under `root`: ("dir", mode, None), ("file", mode, bytes) or ("link", 0, target)."""
    found = {}
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                entry = ("link", 0, os.readlink(path))
            elif stat.S_ISDIR(mode):
                entry = ("dir", stat.S_IMODE(mode), None)
            else:
                with open(path, "rb") as file:
                    entry = ("file", stat.S_IMODE(mode), file.read())
            found[path[len(str(root)) + 1 :]] = entry
    return found
