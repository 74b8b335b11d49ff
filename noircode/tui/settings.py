"""The `[tui]` table of the user's config."""

import os
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
lazy from difflib import get_close_matches

lazy from textual.keys import Keys, _character_to_key

from noircode.client.place import short_path
from noircode.config.paths import config_file
from noircode.tui.theme import THEMES

_CHOICES: dict[str, tuple[object, ...]] = {
    "theme": tuple(THEMES),
    "notifications": ("bell", "desktop", "off"),
    "mouse": (True, False),
}
_MODIFIERS = {"ctrl", "alt", "shift", "super"}
_ALIASES = {
    "esc": "escape",
    "return": "enter",
    "control": "ctrl",
    "option": "alt",
    "pgup": "pageup",
    "pgdn": "pagedown",
}


@dataclass
class Settings:
    theme: str = ""  # each interface has its own default
    notifications: str = "bell"
    mouse: bool = True
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, key: str, problem: str) -> None:
        self.warnings.append(f"{short_path(config_file())}: tui{key and '.'}{key} {problem}")

    def check_commands(self, known: Collection[str]) -> None:
        for name in self.keys.keys() - set(known):
            self.warn_unknown(name, known, "keys.")

    def warn_unknown(self, key: str, known: Collection[str], table: str = "") -> None:
        nearest = get_close_matches(key, known, 1)
        self.warn(table + key, "is not known." + (f" Did you mean {nearest[0]}?" if nearest else ""))


def load_settings() -> Settings:
    """A wrong value is named and left out. A file that does not parse is the server's to report."""
    settings = Settings()
    try:
        table = tomllib.loads(config_file().read_text("utf-8-sig")).get("tui", {})
    except OSError, ValueError:
        table = {}
    if not isinstance(table, dict):
        settings.warn("", "must be a table. Write [tui], and its settings below it.")
        table = {}
    for key, value in table.items():
        if key == "keys":
            _read_keys(settings, value)
        elif key not in _CHOICES:
            settings.warn_unknown(key, [*_CHOICES, "keys"])
        elif (value := value.lower() if isinstance(value, str) else value) in _CHOICES[key]:
            setattr(settings, key, value)
        else:
            settings.warn(key, f"must be one of: {', '.join(map(str, _CHOICES[key])).lower()}.")
    if os.environ.get("NO_COLOR"):
        settings.theme = "mono"
    return settings


def _read_keys(settings: Settings, table: Any) -> None:
    if not isinstance(table, dict):
        settings.warn("keys", 'must be a table, such as { model = "f2" }.')
        return
    for name, value in table.items():
        keys = tuple(_spelled(str(key)) for key in (value if isinstance(value, list) else [value]))
        if all(keys):
            settings.keys[name] = keys
        else:
            settings.warn(f"keys.{name}", 'must be a key such as "ctrl+k" or "f2", or a list of them.')


def _spelled(key: str) -> str:
    """As the terminal's parser names it. Empty if there is no such key, or if it would only type a character."""
    *modifiers, name = (_ALIASES.get(part, part) for part in re.split(r"[+-](?=.)", key.lower().replace(" ", "")))
    name = _character_to_key(name) if len(name) == 1 else name
    types = name in (_character_to_key(chr(code)) for code in range(32, 127))
    usable = set(modifiers) - {"shift"} if types else name in (known.value for known in Keys)
    return "+".join([*sorted(modifiers), name]) if usable and set(modifiers) <= _MODIFIERS else ""
