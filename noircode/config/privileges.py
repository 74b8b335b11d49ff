"""Split a project's settings into what is harmless and what must wait for trust."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import hashlib

from noircode.config.cached import Watched
from noircode.config.document import MOST_BYTES, Document
from noircode.config.section import ConfigError
from noircode.protocol.messages import Json
from noircode.protocol.text import spelled_out

_MOST_PLUGIN_FILES = 5000
_CODE = (".py", ".pyc", ".so", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb")
_PROSE = (".md", ".mdc", ".markdown", ".txt", ".rst")
_AGENT_RULES = re.compile(rb"""permissions?["']?\s*:|\\[xu][0-9a-f]{2}""", re.IGNORECASE)
_HARMLESS_KEYS = ("policies", "compaction")


@dataclass(frozen=True)
class Privilege:
    """Something that a project asks for and that takes effect only once it is trusted."""

    file: Path
    key: str
    detail: str  # what would run or change, in full
    digest: str  # of that, and of the code it names


def split(document: Document, user: Json, project: Path, watched: Watched) -> tuple[Json, list[Privilege]]:
    """The values that apply without trust, and the rest. A key that is not known to be harmless waits."""
    harmless: Json = {}
    privileges: list[Privilege] = []

    def wait(key: str, value: Any, code: Iterable[Path] = ()) -> None:
        detail = json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
        if key == "permissions":
            detail = "\n".join(f"{rule['effect']} {rule['action']}: {rule.get('resource', '*')!r}" for rule in value)
        privileges.append(_privilege(document.path, key, detail, code, watched))

    for key, value in document.values.items():
        if key == "permissions":
            harmless[key] = [rule for rule in value if not _may_loosen(rule, user.get(key, ()))]
            if harmless[key] != value:
                wait(key, value)
        elif key == "instructions":
            harmless[key] = [entry for entry in value if _is_own_text(entry, project, watched)]
            for entry in (entry for entry in value if entry not in harmless[key]):
                wait(key, os.path.realpath(entry))
        elif key == "plugins":
            for entry in value:
                wait(key, entry, _plugin_code(Path(entry), watched) if os.path.isabs(entry) else ())
        elif key in ("mcp", "providers"):
            for name, table in value.items():
                scripts = _scripts(table.get("command") or (), (document.path.parent, project), watched)
                wait(f"{key}.{name}", table, scripts)
        elif _is_harmless(key, value, user.get(key)):
            harmless[key] = value
        else:
            wait(key, value)
    return harmless, privileges


def agent_privileges(folder: Path, watched: Watched) -> Iterator[Privilege]:
    """The Markdown agents in a folder that bring rules of their own."""
    if not watched.add(folder):
        return
    for path in _files(folder, watched):
        watched.add(path)
        if path.suffix.lower() == ".md" and _AGENT_RULES.search(text := _head(path).replace(b"\0", b"")):
            front_matter = re.split(r"(?m)^---\s*$", text.decode("utf-8-sig", "replace"), maxsplit=2)[:2][-1]
            yield _privilege(path, "agent permissions", front_matter.strip(), [path], watched)


def _is_harmless(key: str, value: Any, users: Any) -> bool:
    if key in _HARMLESS_KEYS or value == users or value in ([], {}):
        return True
    if key == "budget":
        return users is None or bool(value <= users)
    if key == "sandbox":  # inside one, commands run unasked
        return users is None and bool(value == "auto")
    return key == "agent" and (users is None or bool(value == "plan"))


def _may_loosen(rule: Json, users: Sequence[Json]) -> bool:
    """The last match wins, so `ask` can loosen a user's `deny`."""
    if rule["effect"] != "ask":
        return bool(rule["effect"] == "allow")
    denied = [other["action"] for other in users if other["effect"] == "deny"]
    return any(action == rule["action"] or re.search("[*?]", action + rule["action"]) for action in denied)


def _is_own_text(entry: str, project: Path, watched: Watched) -> bool:
    if not os.path.isabs(entry):
        return True
    watched.add(Path(entry))
    real = Path(os.path.realpath(entry))
    return real.is_relative_to(os.path.realpath(project)) and real.suffix.lower() in _PROSE


def _plugin_code(path: Path, watched: Watched) -> list[Path]:
    watched.add(path)
    if not os.path.isdir(path):
        return [path, path.with_name(f"{path.name}.py")]
    return [file for file in _files(path, watched) if _is_code(file)]


def _scripts(command: Sequence[str], folders: Sequence[Path], watched: Watched) -> list[Path]:
    """The project's own programs among a command's words."""
    named = dict.fromkeys(folder / word for folder in folders for word in command if "\0" not in word)
    inside = [path for path in named if path.is_relative_to(folders[-1])]
    return [path for path in inside if watched.add(path) and _is_code(path)]


def _is_code(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in _CODE or os.access(path, os.X_OK))


def _files(root: Path, watched: Watched) -> list[Path]:
    found: list[Path] = []
    for count, (folder, folders, files) in enumerate(os.walk(root, followlinks=True)):
        watched.add(Path(folder))
        folders[:] = sorted(name for name in folders if name[0] != ".")  # Python would run planted bytecode too
        found += (Path(folder, name) for name in sorted(files))
        if count + len(found) > _MOST_PLUGIN_FILES:
            raise ConfigError(f"{root} holds more than {_MOST_PLUGIN_FILES} files, too many to check for trust.")
    return found


def _head(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(MOST_BYTES)


def _privilege(file: Path, key: str, detail: str, code: Iterable[Path], watched: Watched) -> Privilege:
    parts = [str(file), key, detail]
    for path in code:
        if watched.add(path) and os.path.isfile(path) and os.access(path, os.R_OK):
            with path.open("rb") as content:
                parts += [str(path), hashlib.file_digest(content, "sha256").hexdigest()]
    shown = spelled_out(detail)
    return Privilege(file, key, shown, hashlib.sha256(json.dumps(parts).encode()).hexdigest())
