"""Read the unified diffs that tools report."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_RANGES = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Row(NamedTuple):
    number: int  # in the old text if it is removed, else in the new
    sign: str  # "+", "-" or " "
    text: str


@dataclass
class Hunk:
    file: str  # without `a/` or `b/`
    in_new_file: bool
    start: int  # in the new text
    rows: list[Row] = field(default_factory=list)
    without_newline: set[int] = field(default_factory=set)  # indexes of rows


class Diff(NamedTuple):
    hunks: list[Hunk]
    whole: bool  # the hunks tell all of it, which they do not of a binary, an empty file or a shortened diff


def parse_diff(patch: str) -> Diff:
    """Only a hunk's counts tell a removed `-- x` from the next file's header."""
    hunks: list[Hunk] = []
    file, in_new_file, awaits_hunk, whole = "", False, False, True
    old = new = old_left = new_left = 0
    for line in patch.removesuffix("\n").split("\n"):
        sign, in_hunk = line[:1] or " ", old_left > 0 or new_left > 0
        if in_hunk and sign in "+- ":
            hunks[-1].rows.append(Row(old if sign == "-" else new, sign, line[1:]))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif sign == "\\" and hunks:
            hunks[-1].without_newline.add(len(hunks[-1].rows) - 1)
        elif ranges := _RANGES.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in ranges.groups())
            hunks.append(Hunk(file, in_new_file, new))
            whole, awaits_hunk = whole and not in_hunk, False
        elif line.startswith("--- "):
            in_new_file = line == "--- /dev/null"
            file = file if in_new_file else line[4:].removeprefix("a/")
            whole, awaits_hunk = whole and not awaits_hunk, True
        elif line.startswith("+++ "):
            file = file if line == "+++ /dev/null" else line[4:].removeprefix("b/")
        else:
            whole = False
    return Diff(hunks, whole and not (awaits_hunk or old_left or new_left))
