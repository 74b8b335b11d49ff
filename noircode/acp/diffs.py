"""Turn the server's unified diffs into the old and new texts that editors compare."""

import re
from typing import NamedTuple

_HEADER = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@")


class Hunk(NamedTuple):
    file: str  # as the patch names it, without `a/` or `b/`
    line: int  # where it begins in the new text
    old: str | None  # None in a new file
    new: str


def hunks(patch: str) -> list[Hunk]:
    """Nothing unless all of the patch can be shown so, which a binary, empty or shortened one cannot."""
    lines, found = patch.removesuffix("\n").split("\n")[::-1], []
    try:
        while lines:
            before, after = lines.pop(), lines.pop()
            if not (before.startswith("--- ") and after.startswith("+++ ") and _HEADER.fullmatch(lines[-1])):
                return []
            file = (before if after == "+++ /dev/null" else after)[len("+++ b/") :]
            while lines and (header := _HEADER.fullmatch(lines[-1])):
                lines.pop()
                old, new = _sides(lines, int(header[1]), int(header[3]))
                found.append(Hunk(file, max(int(header[2]), 1), None if before == "--- /dev/null" else old, new))
    except (IndexError, ValueError):
        return []
    return found


def _sides(lines: list[str], old_count: int, new_count: int) -> tuple[str, str]:
    """Take one hunk's lines off the stack. Only the counts tell a removed `-- x` from the next file's header."""
    old: list[str] = []
    new: list[str] = []
    while len(old) < old_count or len(new) < new_count:
        line = lines.pop()
        if line[0] not in " -+":
            raise ValueError(line)
        text = line[1:] + "\n"
        if lines and lines[-1].startswith("\\"):
            lines.pop()
            text = line[1:]
        if line[0] != "+":
            old.append(text)
        if line[0] != "-":
            new.append(text)
    return "".join(old), "".join(new)
