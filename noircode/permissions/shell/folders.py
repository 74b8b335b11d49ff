"""Where the commands of a line might run."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from noircode.permissions.shell.words import Word
from noircode.permissions.shell.wrappers import Call

_MOST_FOLDERS = 16
_OPENS_WITH_CD = re.compile(r"""\s*cd [^\n;&|<>()`#\\]+(&&|;|\n)""")


class Folders(NamedTuple):
    """A `cd` may fail or be skipped, so each folder that could be current counts."""

    start: str
    possible: Sequence[str]
    complete: bool  # or else there are others, which cannot be known

    def paths(self, word: Word) -> list[str] | None:
        """Every path that the word could name, or None if that cannot be told."""
        if not (self.complete or os.path.isabs(word.text)):
            return None
        found: list[str] = []
        for folder in self.possible:
            if (names := word.expand(folder)) is None:
                return None
            found += (os.path.join(folder, name) for name in names)
        return list(dict.fromkeys(found))


def folders_of(line: str, calls: Sequence[Call], start: str, backgrounds: bool) -> Folders:
    possible, complete = [start], True
    for index, (command, _, _) in enumerate(calls):
        if command.program == "find" and not {"-execdir", "-okdir"}.isdisjoint(command.arguments):
            complete = False
        if command.program not in ("cd", "pushd", "popd"):
            continue
        operands = [word for word in command.words[1:] if word.text not in ("-L", "-P", "--")]
        if len(operands) != 1 or not operands[0].exact or operands[0].text.startswith(("-", "+")) or command.repeats:
            complete = False
            continue
        joined = [os.path.join(folder, operands[0].text) for folder in possible]
        # `link/..` is one place to `cd` and another to `cd -P`.
        reached = [os.path.realpath(path) for whole in joined for path in (whole, os.path.normpath(whole))]
        certain = index == 0 and not backgrounds and _OPENS_WITH_CD.match(line) and os.path.isdir(reached[0])
        reached += map(os.path.normpath, joined)
        possible = list(dict.fromkeys(reached if certain and os.access(reached[0], os.X_OK) else [*possible, *reached]))
        if len(possible) > _MOST_FOLDERS:
            return Folders(start, possible[:_MOST_FOLDERS], False)
    return Folders(start, possible, complete)
