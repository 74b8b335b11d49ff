"""Match relative paths against globs with `**` and `{a,b}`."""

import re
from fnmatch import fnmatchcase

MAX_ALTERNATIVES = 256


class Glob:
    """A pattern without a slash matches a file's name at any depth. Raises `ValueError` if too wide."""

    def __init__(self, *patterns: str) -> None:
        self._alternatives = [
            [part for part in pattern.split("/") if part not in ("", ".")] + ["**"] * pattern.endswith("/")
            if "/" in pattern
            else ["**", pattern]
            for whole in patterns
            for pattern in _expand_braces(whole)
        ]

    @property
    def names(self) -> list[str]:
        """Simple patterns, one of which every matching file's name fits; empty if there are none."""
        names = [parts[-1] for parts in self._alternatives]
        return names if all(re.fullmatch(r"[\w*.-]+", name) and "**" not in name for name in names) else []

    def matches(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return any(
            _name_matches(name, parts[-1]) and _path_matches(path.split("/"), parts) for parts in self._alternatives
        )


def _expand_braces(pattern: str) -> list[str]:
    todo, done = [pattern], []
    while todo:
        pattern = todo.pop()
        if group := re.search(r"\{([^{},]*,[^{}]*)\}", pattern):
            todo += [pattern[: group.start()] + part + pattern[group.end() :] for part in group[1].split(",")]
        else:
            done.append(pattern)
        if len(todo) + len(done) > MAX_ALTERNATIVES:
            raise ValueError(f"The glob has more than {MAX_ALTERNATIVES} alternatives")
    return done


def _name_matches(name: str, part: str) -> bool:
    return name == part or fnmatchcase(name, part)  # a name such as `[id]` is also meant literally


def _path_matches(names: list[str], parts: list[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _name_matches(names[at], part)}
        if not reached:
            return False
    return len(names) in reached
