"""Split Markdown into its front matter and its body.

People write `description: Use when: always`, which is not YAML. So each key is read by itself, and only a
value that is laid out as YAML goes to the YAML parser. Every scalar stays a string.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

lazy import yaml

MAX_CHARACTERS = 32_000

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""(["']?)([A-Za-z][\w-]*+)\1[ \t]*+:(?!//)""")
_PROSE = frozenset({"description", "whentouse", "argumenthint"})
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Page(NamedTuple):
    fields: dict[str, Any]  # by key in lower case, without `-` and `_`
    body: str

    def text(self, key: str) -> str:
        value = self.fields.get(key, "")
        if not isinstance(value, str):
            raise ValueError(f"`{key}` should be text")
        return " ".join(value.split())

    def switch(self, key: str, default: bool = False) -> bool:
        return switch(self.fields[key], key) if self.fields.get(key) else default

    @property
    def description(self) -> str:
        """The body's first line stands in for a missing one."""
        return (self.text("description") or self.body.partition("\n")[0].strip("# "))[:1024]


def switch(value: object, key: str) -> bool:
    if not isinstance(value, str) or value.lower() not in _SWITCHES:
        raise ValueError(f"`{key}` should be true or false")
    return _SWITCHES[value.lower()]


def parse(text: str) -> Page:
    """`text` has LF line endings. Raises `ValueError`."""
    if not (opening := _OPENING.match(text)):
        return Page({}, text.strip())
    if not (closing := _CLOSING.search(text, opening.end())):
        raise ValueError("its front matter has no closing `---` line")
    if closing.start() > MAX_CHARACTERS:
        raise ValueError(f"its front matter is longer than {MAX_CHARACTERS} characters")
    head = textwrap.dedent(text[opening.end() : closing.start()].expandtabs(2))
    return Page({key: _value(key, lines) for key, lines in _entries(head)}, text[closing.end() :].strip())


def _entries(head: str) -> Iterator[tuple[str, list[str]]]:
    key, lines = "", list[str]()
    for line in head.split("\n"):
        if found := _KEY.match(line):
            if key:
                yield key, lines
            key, lines = re.sub("[-_]", "", found[2].lower()), [line[found.end() :].strip()]
        elif key and not line.startswith("#"):
            lines.append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise ValueError(f"its front matter should hold `key: value` lines, not {line[:40]!r}")
    if key:
        yield key, lines


def _value(key: str, lines: list[str]) -> Any:
    literal = " ".join(" ".join(lines).split())
    if literal and lines[0][:1] in "#\"'[{|>":
        source = "value: " + "\n  ".join(lines)
        try:
            # An alias can stand for a value of any size.
            if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(source, yaml.BaseLoader)):
                value = yaml.load(source, yaml.BaseLoader)["value"]
                if isinstance(value, str) or key not in _PROSE:
                    return value
        except yaml.YAMLError, RecursionError, ValueError, OverflowError:
            pass
    if key in _PROSE:
        return re.sub(r"^[|>][+-]? ", "", literal)
    literal = literal.partition(" #")[0]
    return "" if literal in ("null", "~") else literal
