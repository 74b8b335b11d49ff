"""The keys that `noircode auth login` stores."""

import json
from pathlib import Path

from noircode.config.paths import data_folder
from noircode.config.private import write_private
from noircode.config.section import ConfigError


def keys_file() -> Path:
    return data_folder() / "auth.json"


def stored_keys() -> dict[str, str]:
    path = keys_file()
    try:
        keys = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read the stored keys in {path}: {error}. Mend or delete the file.") from None
    if not isinstance(keys, dict) or not all(isinstance(key, str) for key in keys.values()):
        raise ConfigError(f"{path} must map providers to keys. Mend or delete the file.")
    return keys


def store_key(provider: str, key: str | None) -> None:
    """None removes the provider's key."""
    keys = {**stored_keys(), provider: key}
    write_private(keys_file(), json.dumps({name: key for name, key in keys.items() if key}, indent=2))
