"""Read one settings file, and say precisely what is wrong with it."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import difflib
lazy import unicodedata

from pydantic import BaseModel, ValidationError

from noircode.config.schema import ACTIONS, Config, RuleSetting
from noircode.config.section import ConfigError
from noircode.protocol.messages import Json
from noircode.protocol.text import printable

MOST_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Document:
    path: Path
    values: Json  # the known keys that the file sets, with its paths made absolute
    warnings: Sequence[str] = ()


def read_toml(path: Path) -> Document:
    try:
        raw = tomllib.loads(text := _text(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}{_lookalike(text, str(error))}") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply to be settings.") from None
    config = validate(raw, path)
    values = config.model_dump(exclude_unset=True, include=set(Config.model_fields))
    for key, resolve in (("plugins", _plugin), ("instructions", _instruction), ("writable", _path)):
        if key in values:
            values[key] = [resolve(entry, path.parent) for entry in values[key]]
    for provider in values.get("providers", {}).values():
        if provider.get("ca_file"):
            provider["ca_file"] = _path(provider["ca_file"], path.parent)
    warnings = [*_unknown_keys(config, ()), *_unlikely_actions(config)]
    return Document(path, values, [printable(f"{path}: {warning}") for warning in warnings])


def read_mcp_json(path: Path) -> Document:
    """Other programs own this file too, so what cannot be used is named and skipped."""
    try:
        servers = json.loads(_text(path).strip() or "{}").get("mcpServers", {}).items()
    except ConfigError as error:
        return Document(path, {}, [f"{error} It is skipped."])
    except json.JSONDecodeError as error:
        return Document(path, {}, [f"{path} is skipped, since it is not valid JSON: {error}"])
    except AttributeError, RecursionError:
        return Document(path, {}, [f'{path} is skipped: it should hold {{"mcpServers": {{NAME: {{...}}}}}}'])
    found: Json = {}
    warnings = []
    for name, server in servers:
        try:
            values = _mcp_server(server, f"{path}: mcpServers.{name}")
            validate({"mcp": {name: values}}, path)
            found[name] = values
        except ConfigError as error:
            warnings.append(printable(f"{error} (this server is skipped)"))
    return Document(path, {"mcp": found} if found else {}, warnings)


def validate(values: Json, origin: Path | str) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problems = (f"{origin}: {_key(item['loc'])}: {_problem(item)}" for item in error.errors()[:10])
        raise ConfigError(printable("\n".join(problems))) from None


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            raise ConfigError(f"{path} is not a regular file.")
        if path.stat().st_size > MOST_BYTES:
            raise ConfigError(f"{path} is larger than the 1 MB that settings may take.")
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None


def _lookalike(text: str, error: str) -> str:
    """Text pasted from a web page brings spaces and quotes that only look right."""
    place = re.search(r"line (\d+), column (\d+)", error)
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if character.isascii() else f"; there is a {unicodedata.name(character, 'strange character')} there"


def _mcp_server(server: Any, name: str) -> Json:
    if not isinstance(server, dict) or not (server.get("command") or server.get("url")):
        raise ConfigError(f"{name} needs a command or a url")
    values = {key: server[key] for key in ("url", "headers", "env") if server.get(key)}
    if isinstance(values.get("env"), dict):
        env = values["env"].items()
        values["env"] = {key: value if isinstance(value, str) else json.dumps(value) for key, value in env}
    if command := server.get("command"):
        arguments = server.get("args") or []
        if not isinstance(arguments, list):
            raise ConfigError(f"{name}.args should be a list")
        values["command"] = [*(command if isinstance(command, list) else [command]), *map(str, arguments)]
    return values | ({"enabled": False} if server.get("disabled") or server.get("enabled") is False else {})


def _path(entry: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(entry))


def _plugin(entry: str, folder: Path) -> str:
    """A folder or a file, or else the name of an installed package."""
    is_path = "/" in entry or entry.startswith((".", "~")) or entry.endswith(".py")
    return _path(entry, folder) if is_path else entry


def _instruction(entry: str, folder: Path) -> str:
    """A file, or else the text itself."""
    path = _path(entry, folder)
    looks_like_path = len(entry.split()) == 1 and ("/" in entry or entry.lower().endswith((".md", ".txt")))
    return path if (looks_like_path and "://" not in entry) or os.path.isfile(path) else entry


def _key(location: Sequence[int | str]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _problem(error: Any) -> str:
    if error["type"] == "extra_forbidden":
        if error["loc"][0] == "policies" and error["loc"][-1] == "effect":
            return "a policy always denies, so it takes no effect"
        known = list(RuleSetting.model_fields)
        return f"unknown key{_suggestion(error['loc'][-1], known) or f'; the keys are {known}'}"
    if error["type"] == "list_type" and error["loc"][-1] == "command":
        return 'should be one list of the program and its arguments, like ["npx", "-y", "a-server"]'
    if error["type"] in ("model_type", "dict_type"):
        return "should be a table"
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should", "should")


def _suggestion(word: str, known: Sequence[str], cutoff: float = 0.5) -> str:
    word = "mcp" if word.startswith("mcp") else word  # other agents say `mcp_servers` or `mcpServers`
    nearest = difflib.get_close_matches(word.lower()[:100], known, n=1, cutoff=cutoff)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""


def _unknown_keys(value: object, location: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, BaseModel):
        known = list(type(value).model_fields)
        for key in list(value.model_extra or ())[:20]:
            misplaced = "; it belongs at the top of the file, above the first [table]"
            hint = misplaced if key in Config.model_fields else _suggestion(key, known, cutoff=0.4)
            yield f"unknown key `{_key((*location, key))}` is ignored{hint}"
        value = {key: getattr(value, key) for key in known if key not in ("channels", "tui")}
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _unknown_keys(inner, (*location, key))


def _unlikely_actions(config: Config) -> Iterator[str]:
    """Any tool's name is an action, so a misspelt one can only be suspected."""
    for action in dict.fromkeys(rule.action for rule in (*config.permissions, *config.policies)):
        if action not in ACTIONS and action.isalpha() and (hint := _suggestion(action, ACTIONS, cutoff=0.75)):
            yield f"no built-in tool has the action `{action}`{hint}"
