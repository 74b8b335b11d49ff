"""`@path` in a prompt: `@src/app.py`, `@"my notes.md"`, `@app.py#10-20`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"(#[0-9-]+)?|(\S+))')
_LINES = re.compile(r"(.+)#L?([0-9]{1,9})(?:-L?([0-9]{1,9}))?")


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def as_typed(prompt: Mapping[str, Any]) -> str:
    """A prompt's text, or the custom command that it was expanded from."""
    if command := prompt.get("metadata", {}).get("command"):
        return f"/{command['name']} {command['arguments']}".rstrip()
    return str(prompt.get("text", ""))


def mentioned_files(text: str, directory: Path) -> list[Json]:
    """A prompt's `files`. A mention of something that does not exist, such as a decorator, is only text."""
    found: dict[str, Json] = {}
    for quoted, lines, bare in MENTION.findall(text):
        name = quoted + lines or bare
        for candidate in (name, name.rstrip(".,;:!?)'\"")):
            if candidate and (uri := _uri(candidate, directory)):
                found[uri] = {"uri": uri, "name": candidate}
                break
    return list(found.values())


def _uri(name: str, directory: Path) -> str | None:
    if os.path.exists(path := directory / os.path.expanduser(name)):
        return path.as_uri()
    if (ranged := _LINES.fullmatch(name)) and os.path.isfile(path := directory / os.path.expanduser(ranged[1])):
        return f"{path.as_uri()}?start={ranged[2]}&end={ranged[3] or ranged[2]}"
    return None
