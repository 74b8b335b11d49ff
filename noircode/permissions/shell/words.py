"""The words of a command, as far as they can be known before it runs."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from noircode.permissions.rules import is_literal

_MOST_MATCHES = 500
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[.*?\])?\+?=", re.DOTALL)
_HARMLESS_EVERYWHERE = re.compile(
    r"CI|DEBUG|LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|(NO|FORCE)_COLOR|NODE_ENV|RUST_(LOG|BACKTRACE)"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8)"
)
_HARMLESS_LOCALLY = re.compile(r"(?!npm_|.*_proxy$|path$|histchars$)[a-z_][a-z0-9_]*")


class Word(NamedTuple):
    source: str  # as it was written
    text: str  # without its quoting, and with the likely value of each variable
    dynamic: bool = False  # `text` is at best a guess, and it may turn into several words or none
    pattern: str | None = None  # the file pattern that it is, if it is one

    @classmethod
    def plain(cls, text: str) -> Word:
        return cls(text, text)

    @classmethod
    def unknown(cls, source: str) -> Word:
        return cls(source, source, dynamic=True)

    @property
    def exact(self) -> bool:
        return not self.dynamic and self.pattern is None

    def expand(self, folder: str) -> list[str] | None:
        """What it becomes in a folder, or None if that cannot be told."""
        if self.dynamic or self.pattern is None:
            return None if self.dynamic else [self.text]
        wild = [part for part in self.pattern.split("/") if "*" in part or "?" in part]
        if len(wild) > 2 or any(part.count("*") > 4 or re.fullmatch(r"\.[.*?]+", part) for part in wild):
            return None  # too costly to try, or it may match `..`
        found = list(islice(glob.iglob(self.pattern, root_dir=folder), _MOST_MATCHES + 1))
        return None if len(found) > _MOST_MATCHES else sorted(found) or [self.text]


class Redirect(NamedTuple):
    action: Literal["read", "edit"]
    target: Word


class Command(NamedTuple):
    words: Sequence[Word]
    assignments: Sequence[Word] = ()  # the NAME=value words before it
    input: Word | None = None  # its here-document or here-string
    repeats: bool = False  # it is in a loop or a function

    @property
    def program(self) -> str:
        """Without its folder, and in lower case, as macOS finds it either way."""
        return os.path.basename(self.words[0].text).lower() if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]

    @property
    def weighty_assignments(self) -> list[Word]:
        """Those that could change what a program does or which one is found."""
        return [word for word in self.assignments if not is_harmless(variable_of(word), bool(self.words))]

    @property
    def source(self) -> str:
        """As allow rules see it."""
        return spell([*self.weighty_assignments, *self.words])

    @property
    def exact_rule(self) -> str | None:
        """A pattern for this very command, if its words say all that it does."""
        known = all(word.exact for word in (*self.words, *self.weighty_assignments)) and is_literal(self.source)
        return self.source if known and self.input is None and self.arguments[-1:] != ["-"] else None


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def spell(words: Iterable[Word]) -> str:
    return " ".join(word.source for word in words)


def variable_of(assignment: Word) -> str:
    """The name that a NAME=value word sets. Nothing for another word, or for an array's element."""
    match = _ASSIGNMENT.match(assignment.text)
    return match[1] if match and not match[2] else ""


def is_harmless(variable: str, exported: bool) -> bool:
    return bool(_HARMLESS_EVERYWHERE.fullmatch(variable) or (not exported and _HARMLESS_LOCALLY.fullmatch(variable)))
