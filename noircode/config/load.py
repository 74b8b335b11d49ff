"""Read the settings that apply in a folder."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from noircode.config.paths import config_file
from noircode.config.schema import Config
from noircode.config.section import ConfigError


@dataclass(frozen=True)
class Settings:
    config: Config
    warnings: tuple[str, ...] = ()  # for the user: unknown keys, an untrusted project
    trusted: bool = True
    project_rules: int = 0  # how many of the last `config.permissions` are the project's


def load_settings(location: Path | None) -> Settings:
    """The user's settings, with the project's on top when a location is given. Raises `ConfigError`."""
    path = config_file()
    try:
        return Settings(
            Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {})
        )
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise ConfigError(f"{path}: {error}") from None
