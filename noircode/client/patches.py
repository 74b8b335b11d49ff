"""Read a unified diff."""

import re

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def hunks_of(patch: str) -> list[tuple[str, list[tuple[int, str, str]]]]:
    """Each hunk's file, and its rows as number, sign and text. Counts tell a removed `-- x` from a header."""
    hunks: list[tuple[str, list[tuple[int, str, str]]]] = []
    name, old, new, old_left, new_left = "", 0, 0, 0, 0
    for line in patch.removesuffix("\n").split("\n"):
        sign = line[:1] or " "
        if (old_left > 0 or new_left > 0) and sign in "+- ":
            hunks[-1][1].append((old if sign == "-" else new, sign, line[1:]))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif header := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in header.groups())
            hunks.append((name, []))
        elif line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            name = line[4:].removeprefix("a/" if sign == "-" else "b/")
    return hunks
