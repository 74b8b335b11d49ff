"""Where NoirCode keeps its files. Clients import this, so it stays light."""

from pathlib import Path

import platformdirs

APP = "noircode"
CONFIG_NAME = "noircode.toml"


def config_folder() -> Path:
    return platformdirs.user_config_path(APP)


def config_file() -> Path:
    return config_folder() / CONFIG_NAME


def data_folder() -> Path:
    return platformdirs.user_data_path(APP)


def state_folder() -> Path:
    return platformdirs.user_state_path(APP)


def cache_folder() -> Path:
    return platformdirs.user_cache_path(APP)


def service_file() -> Path:
    return state_folder() / "service.json"


def log_file() -> Path:
    return state_folder() / "service.log"


def project_root(location: Path) -> Path:
    """The git worktree around a folder, or else the folder itself."""
    return next((folder for folder in (location, *location.parents) if (folder / ".git").exists()), location)


def project_id(project: Path) -> str:
    import hashlib

    return hashlib.sha1(bytes(project)).hexdigest()
