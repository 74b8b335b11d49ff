"""Read the settings that apply in a folder."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from noircode.config import trust
from noircode.config.cached import Cached, Watched
from noircode.config.document import Document, read_mcp_json, read_toml, validate
from noircode.config.paths import CONFIG_NAME, config_folder, data_folder, folders_between, project_root
from noircode.config.privileges import Privilege, agent_privileges, split
from noircode.config.schema import Config
from noircode.protocol.messages import Json
from noircode.protocol.text import printable

_USER_ONLY = ("database", "channels")


@dataclass(frozen=True)
class Settings:
    config: Config
    warnings: tuple[str, ...] = ()  # for the user: unknown keys, an untrusted project
    trusted: bool = True  # nothing waits for trust
    project_rules: int = 0  # how many of the last `config.permissions` are the project's
    privileges: tuple[Privilege, ...] = ()  # what in the project needs trust, given or not
    files: tuple[Path, ...] = ()  # those that were read, in order


def load_settings(location: Path | None) -> Settings:
    """The user's settings, with the project's on top when a location is given. Raises `ConfigError`.

    While no file changes this returns the same object, for a few `stat` calls.
    """
    folders = folders_between(project_root(location), location) if location else ()
    return _load((config_folder(), data_folder(), folders))


@Cached
def _load(key: tuple[Path, Path, tuple[Path, ...]], watched: Watched) -> Settings:
    own_folder, data, folders = key
    user_file = own_folder / CONFIG_NAME
    user = [read_toml(user_file)] if watched.add(user_file) else []
    own = user[0].values if user else {}
    documents = list(_project_documents(folders, user_file, watched))
    parts = [split(document, own, folders[0], watched) for document in documents]
    privileges = [privilege for _, waiting in parts for privilege in waiting]
    for folder in folders:
        privileges += agent_privileges(folder / ".noircode" / "agents", watched)
    warnings = [warning for document in (*user, *documents) for warning in document.warnings]
    warnings += (warning for document in (*user, *documents) for warning in _missing_instructions(document, watched))

    trusted = True
    if privileges:
        watched.add(data / trust.RECORDS)
        accepted = trust.accepted(folders[0])
        trusted = all(privilege.digest in accepted for privilege in privileges)
        if not trusted:
            warnings.append(_untrusted(privileges, changed=bool(accepted)))
    layers = [
        document.values if trusted else harmless | _restrictions(document)
        for document, (harmless, _) in zip(documents, parts, strict=True)
    ]
    files = tuple(document.path for document in (*user, *documents))
    config = validate(_merge([own, *layers]), " with ".join(map(str, files)))
    project_rules = len(config.permissions) - len(own.get("permissions", ()))
    return Settings(config, tuple(warnings), trusted, project_rules, tuple(privileges), files)


def _project_documents(folders: Iterable[Path], user_file: Path, watched: Watched) -> Iterator[Document]:
    for folder in folders:
        if watched.add(path := folder / ".mcp.json"):
            yield read_mcp_json(path)
        if (path := folder / CONFIG_NAME) != user_file and watched.add(path):
            document = read_toml(path)
            ignored = [key for key in _USER_ONLY if key in document.values]
            yield Document(
                path,
                {key: value for key, value in document.values.items() if key not in ignored},
                [
                    *document.warnings,
                    *(f"{path}: `{key}` is ignored; set it in {user_file}" for key in ignored),
                ],
            )


def _missing_instructions(document: Document, watched: Watched) -> Iterator[str]:
    for entry in filter(os.path.isabs, document.values.get("instructions", ())):
        if not (watched.add(Path(entry)) and os.path.isfile(entry)):
            yield printable(f"{document.path}: instructions: there is no file {entry}, so it is skipped")


def _restrictions(document: Document) -> Json:
    """Every `ask` holds before trust too: the rulebook then keeps it from softening the user's `deny`."""
    return {"permissions": [rule for rule in document.values.get("permissions", ()) if rule["effect"] != "allow"]}


def _untrusted(privileges: list[Privilege], changed: bool) -> str:
    keys = list(dict.fromkeys(privilege.key for privilege in privileges))
    names = printable(", ".join(keys[:8])) + (f" and {len(keys) - 8} more" if len(keys) > 8 else "")
    state = "has changed since you trusted it" if changed else "is not trusted"
    return f"This project {state}, so these are off: {names}. Run `noircode trust` to review them."


def _merge(layers: Iterable[Json]) -> Json:
    """Top-level lists add up, tables merge key by key, and for the rest the last layer wins."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, list):
                both = [*merged.get(key, ()), *value]
                merged[key] = both if key in ("permissions", "policies") else list(dict.fromkeys(both))
            elif key == "mcp":
                # A server that is defined anew does not inherit the headers and variables of the old one.
                anew = {name for name, server in value.items() if "command" in server or "url" in server}
                kept = {name: server for name, server in merged.get(key, {}).items() if name not in anew}
                merged[key] = _overlay(kept, value)
            else:
                merged[key] = _overlay(merged.get(key), value)
    return merged


def _overlay(under: object, over: object) -> object:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlay(under.get(key), value) for key, value in over.items()}
    return over
