"""The `[tui]` table of the user's config."""

import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from noircode.config.paths import config_file
from noircode.tui.theme import THEMES

_CHOICES: dict[str, tuple[object, ...]] = {
    "theme": tuple(THEMES),
    "notifications": ("bell", "desktop", "off"),
    "mouse": (True, False),
}


@dataclass
class Settings:
    theme: str = ""  # each interface has its own default
    notifications: str = "bell"
    mouse: bool = True
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, key: str, problem: str) -> None:
        self.warnings.append(f"{config_file()}: tui.{key} {problem}")

    def warn_unknown(self, key: str, known: Collection[str], table: str = "") -> None:
        from difflib import get_close_matches

        nearest = get_close_matches(key, known, 1)
        self.warn(table + key, "is not known." + (f" Did you mean {nearest[0]}?" if nearest else ""))


def load_settings() -> Settings:
    """A wrong value is named and left out. A file that does not parse is the server's to report."""
    settings = Settings()
    try:
        table = tomllib.loads(config_file().read_text("utf-8-sig")).get("tui", {})
    except (OSError, ValueError):
        table = {}
    for key, value in table.items() if isinstance(table, dict) else ():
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
        keys = value if isinstance(value, list) else [value]
        if all(isinstance(key, str) and len(key) > 1 for key in keys):
            settings.keys[name] = tuple(map(_spelled, keys))
        else:
            settings.warn(f"keys.{name}", 'must be a key such as "ctrl+k" or "f2", or a list of them.')


def _spelled(key: str) -> str:
    """As the terminal's parser names it: in lower case, with the modifiers sorted."""
    *modifiers, name = key.lower().replace(" ", "").replace("-", "+").split("+")
    return "+".join([*sorted(modifiers), {"esc": "escape", "return": "enter"}.get(name, name)])
