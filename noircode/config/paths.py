"""Where NoirCode keeps its files. Clients import this, so it stays light."""

import os
from functools import lru_cache
from pathlib import Path
lazy import hashlib

import platformdirs

APP = "noircode"
CONFIG_NAME = "noircode.toml"


def _folder(kind: str) -> Path:
    return _find(kind, os.environ.get("HOME"), os.environ.get(f"XDG_{kind.upper()}_HOME"))


@lru_cache(maxsize=16)
def _find(kind: str, *_variables: str | None) -> Path:
    """Each step of a turn asks several times, and the answer changes only with those variables."""
    return Path(getattr(platformdirs, f"user_{kind}_dir")(APP))


def config_folder() -> Path:
    return _folder("config")


def config_file() -> Path:
    return config_folder() / CONFIG_NAME


def data_folder() -> Path:
    return _folder("data")


def state_folder() -> Path:
    return _folder("state")


def cache_folder() -> Path:
    return _folder("cache")


def service_file() -> Path:
    return state_folder() / "service.json"


def log_file() -> Path:
    return state_folder() / "service.log"


def project_root(location: Path) -> Path:
    """The git worktree around a folder, or else the folder itself."""
    folder = location
    while not os.path.exists(f"{folder}/.git"):
        if folder == (folder := folder.parent):
            return location
    return folder


def project_id(project: Path) -> str:
    return hashlib.sha1(bytes(project)).hexdigest()


@lru_cache(maxsize=256)
def folders_between(project: Path, location: Path) -> tuple[Path, ...]:
    """From the project's root down to the location, both included."""
    return tuple(folder for folder in (*reversed(location.parents), location) if folder.is_relative_to(project))
