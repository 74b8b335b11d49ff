"""Tell the commands that throw away work which undo cannot bring back."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile

from noircode.permissions.shell.folders import Folders
from noircode.permissions.shell.git import git_discards, has_option
from noircode.permissions.shell.words import Command, Word
from noircode.permissions.shell.wrappers import Call

_REMOVERS = ("rm", "unlink", "shred")
_NOT_A_PLAIN_FILTER = frozenset({"!", "-not", ",", "-prune"})
_VARIABLE = re.compile(r'"?\$\{?(\w+)\}?"?')


@dataclass(frozen=True)
class Losses:
    line: str
    calls: Sequence[Call]
    folders: Folders
    # Whether a path may go, or with patterns, all below it that has such a name.
    recoverable: Callable[[str, Sequence[str]], bool]

    def of(self, call: Call) -> str | None:
        """Why the command would discard work, if it would."""
        command = call.command
        operands = [word for word in command.words[1:] if not (word.exact and word.text.startswith("-"))]
        if command.program == "git":
            lost = git_discards(command.words, self.folders.possible)
            return lost and f"it discards {lost}"
        if command.program == "find" and self._deletes_finds(command):
            starts = list(takewhile(lambda word: word.text[:1] not in "-(!", _past_options(command)))
            return self._deleting(starts or [Word.plain(".")], _names_sought(command))
        if command.program == "rsync" and any(item.startswith("--del") for item in command.arguments):
            return self._deleting(_destinations(command))
        if command.program not in _REMOVERS:
            return None
        if call.within and call.within[-1].program == "find":
            operands = [word for word in operands if word.text != "{}"]  # judged with the search
        if not any(has_option(item, "rR", ["--recursive"]) for item in command.arguments):
            operands = [word for word in operands if self.folders.paths(word) is not None or not word.dynamic]
        return self._deleting([word for word in operands if not self._is_fresh_temp(word)])

    def _deleting(self, targets: Sequence[Word], named: Sequence[str] = ()) -> str | None:
        for word in targets:
            paths = self.folders.paths(word)
            if paths is None:
                return f"it deletes `{word.source}`, which is only known when it runs"
            if not all(self.recoverable(path, named) for path in paths):
                return f"undo cannot bring back all that it deletes at `{word.source}`"
        return None

    def _deletes_finds(self, find: Command) -> bool:
        removers = (call for call in self.calls if call.command.program in _REMOVERS)
        fed = any(outer == find or outer.program == "xargs" for call in removers for outer in call.within)
        plain = {"-o", "-or", *_NOT_A_PLAIN_FILTER}.isdisjoint(find.arguments)
        only_empty = plain and any(word.text == "-empty" for word in _tests(find))
        return (fed or "-delete" in find.arguments) and not only_empty

    def _is_fresh_temp(self, word: Word) -> bool:
        """A variable that the line sets once, to what `mktemp` makes."""
        if not (variable := _VARIABLE.fullmatch(word.source)):
            return False
        mentions = re.findall(rf'(?<![\w${{-]){variable[1]}\b(="?\$\(mktemp(?: -d)?\)"?(?:[\s;&]|$))?', self.line)
        return len(mentions) == 1 and bool(mentions[0])


def _destinations(rsync: Command) -> list[Word]:
    """The last operand, and what follows it: a word after an option may be either that or the option's value."""
    found: list[Word] = []
    for previous, word in pairwise(rsync.words):
        if not (word.exact and word.text.startswith("-")):
            found = [*found, word] if previous.text.startswith("-") else [word]
    return found


def _past_options(find: Command) -> Sequence[Word]:
    return find.words[2:] if find.arguments[:1] in (["-H"], ["-L"], ["-P"]) else find.words[1:]


def _tests(find: Command) -> list[Word]:
    """The words before its first action. A test that comes later does not hold that back."""
    return list(takewhile(lambda word: not word.text.startswith(("-delete", "-exec", "-print")), find.words))


def _names_sought(find: Command) -> list[str]:
    """Patterns of which all that it deletes has one as its name. None, if that is not certain."""
    tests = _tests(find)
    if not _NOT_A_PLAIN_FILTER.isdisjoint(find.arguments) or any(word.dynamic for word in tests):
        return []
    if any(word.text in ("-o", "-or") for word in find.words[len(tests) :]):
        return []
    texts = [word.text for word in tests]
    branches = (group for is_or, group in groupby(texts, lambda text: text in ("-o", "-or")) if not is_or)
    names = [[value for test, value in pairwise(branch) if test in ("-name", "-iname")] for branch in branches]
    return [name for branch in names for name in branch] if all(names) else []
