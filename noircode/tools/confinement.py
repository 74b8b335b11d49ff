"""What a session's commands may reach in the sandbox."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.config import paths
from noircode.config.private import private_folder
from noircode.permissions.paths import PROTECTED_NAMES, SECRET_IN_HOME
from noircode.permissions.repositories import git_folders
from noircode.workspace.files import real_path
from noircode.workspace.sandbox.contract import Policy

if TYPE_CHECKING:
    from noircode.tools.scope import Scope

# Sockets that a virtual machine or another network namespace serves are not in the host's list.
_SOCKETS_IN_HOME = (".docker", ".colima", ".lima", ".orbstack", ".1password")
_SOCKET_VARIABLES = (
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMUX",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
)


def private_temp(scope: Scope) -> Path:
    return scope.outputs / "tmp"


def policy_for(scope: Scope, found: Sequence[Path], network: bool) -> Policy:
    """`found` holds the project's protected paths as of a recent search."""
    project, home = real_path(scope.project), real_path(scope.guard.paths.home)
    folders = paths.folders_between(scope.project, scope.location)
    protected = {*found, *(folder / name for folder in folders for name in PROTECTED_NAMES)}
    gits = [folder for path in protected if path.name == ".git" for folder in git_folders(path)]
    temp, cache = (real_path(private_folder(folder)) for folder in (private_temp(scope), _cache(scope)))
    open_project = not (scope.guard.read_only or scope.guard.paths.too_wide)
    if scope.guard.read_only:
        protected.add(project)
    programs = [Path(entry) for entry in scope.guard.environment.get("PATH", "").split(":") if entry[:1] == "/"]
    shared = [scope.outputs, paths.config_folder() / "skills", Path("/etc/resolv.conf"), Path(sys.prefix)]
    return Policy(
        temp=temp,
        writable=[*([project] if open_project else []), *_listed(scope), temp, cache],
        protected=[*map(real_path, protected), *gits],
        protected_names=PROTECTED_NAMES if open_project else (),
        hidden=list(_hidden(home)),
        shown=[project, home, *git_folders(project / ".git"), *programs, *map(real_path, shared)],
        network=network,
    )


def confined_environment(scope: Scope, environment: Mapping[str, str]) -> dict[str, str]:
    """Caches move to a private folder. What was installed in the user's cache is still found there."""
    cache = _cache(scope)
    usual = Path(environment.get("XDG_CACHE_HOME") or scope.guard.paths.home / ".cache")
    installed = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs"}
    moved = {"npm_config_cache": "npm", "PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "GOCACHE": "go-build"}
    return {
        **{name: str(usual / folder) for name, folder in installed.items() if os.path.isdir(usual / folder)},
        **{name: value for name, value in environment.items() if name not in _SOCKET_VARIABLES},
        **{name: str(cache / folder) for name, folder in moved.items()},
        "XDG_CACHE_HOME": str(cache),
    }


def _cache(scope: Scope) -> Path:
    return paths.cache_folder() / "sandbox" / hashlib.sha256(bytes(scope.project)).hexdigest()[:16]


def _listed(scope: Scope) -> Iterator[Path]:
    """Not those inside another writable folder: a command could turn them into links to anywhere."""
    listed = [Path(os.path.normpath(scope.project / _expanded(scope, name))) for name in scope.config.writable]
    listed = [path for path in listed if real_path(path) != Path("/")]  # that would be no sandbox at all
    around = listed if scope.guard.paths.too_wide else [*listed, scope.project]
    for path in listed:
        if not any(path.is_relative_to(other) for other in around if other != path):
            yield real_path(path)


def _expanded(scope: Scope, name: str) -> Path:
    return scope.resolve(name) if name.startswith("~") else Path(name)


def _hidden(home: Path) -> Iterator[Path]:
    own = (paths.config_folder(), paths.config_file(), paths.data_folder(), paths.state_folder())
    yield from map(real_path, (*own, paths.cache_folder()))
    for folder in {home, real_path(Path.home())}:
        for name in (*SECRET_IN_HOME, *_SOCKETS_IN_HOME):
            if os.path.exists(path := f"{folder}/{name}") and not _only_names_a_registry(path):
                yield real_path(Path(path))


def _only_names_a_registry(path: str) -> bool:
    """Without its `.npmrc`, npm would quietly install from somewhere else."""
    with suppress(OSError):
        return path.endswith("/.npmrc") and not re.search(
            rb"(?i)_auth|_password|key|://[^/\s]*@", Path(path).read_bytes()
        )
    return False
