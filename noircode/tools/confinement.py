"""What a session's commands may reach in the sandbox, and what the model is told when they hit a wall."""

from __future__ import annotations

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
from noircode.workspace.sandbox.contract import Policy

if TYPE_CHECKING:
    from noircode.tools.job import Job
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

_IN_TEMP = re.compile(r"(?<![\w.])/tmp/[\w./-]+")
_UNWRITABLE = re.compile(r"Read-only file system|EROFS|Device or resource busy|readonly database")
_QUIET_WRITER = re.compile(r"\bgit stash\b")  # it fails without a word
_OFFLINE = re.compile(
    r"Network is unreachable|ENETUNREACH|Could not resolve|name resolution|EAI_AGAIN|ENOTFOUND|dns error"
    r"|Name or service not known|nodename nor servname|Failed to connect|Connection refused|ECONNREFUSED"
    r"|no such host|UnknownHost|^(curl|wget) ",
    re.IGNORECASE,
)
_OUT_OF_REACH = re.compile(
    r"docker\.sock|Docker daemon|\.ssh\b|publickey|Host key verification|authentication agent|open display"
    r"|connect to bus|no new privileges|^sudo:|Operation not permitted|\.s\.PGSQL",
    re.MULTILINE,
)


def private_temp(scope: Scope) -> Path:
    return scope.outputs / "tmp"


def policy_for(scope: Scope, found: Sequence[Path], network: bool) -> Policy:
    """`found` holds the project's protected paths as of a recent search."""
    project, home = _real(scope.project), _real(scope.guard.paths.home)
    folders = [folder for folder in (scope.location, *scope.location.parents) if folder.is_relative_to(scope.project)]
    protected = {*found, *(folder / name for folder in folders for name in PROTECTED_NAMES)}
    gits = [folder for path in protected if path.name == ".git" for folder in _git_folders(path)]
    temp, cache = (_real(private_folder(folder)) for folder in (private_temp(scope), _cache(scope)))
    open_project = not (scope.guard.read_only or scope.guard.paths.too_wide)
    if scope.guard.read_only:
        protected.add(project)
    programs = [Path(entry) for entry in scope.guard.environment.get("PATH", "").split(":") if entry[:1] == "/"]
    shared = [scope.outputs, paths.config_folder() / "skills", Path("/etc/resolv.conf"), Path(sys.prefix)]
    return Policy(
        temp=temp,
        writable=[*([project] if open_project else []), *_listed(scope), temp, cache],
        protected=[*map(_real, protected), *gits],
        protected_names=PROTECTED_NAMES if open_project else (),
        hidden=list(_hidden(home)),
        shown=[project, home, *_git_folders(project / ".git"), *programs, *map(_real, shared)],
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


def explain(scope: Scope, job: Job, output: str) -> str | None:
    """Whether the sandbox seems to be what stopped a command, and what to ask for if so."""
    if job.access == "full":
        missed = job.exit and "/tmp/" in job.command and "No such file" in output
        return f"Sandbox: the /tmp of confined commands is {private_temp(scope)} here." if missed else None
    if _UNWRITABLE.search(output) or (job.exit and not output and _QUIET_WRITER.search(job.command)):
        if scope.guard.read_only:
            return "Sandbox: nothing but /tmp can be changed while planning."
        where = "/tmp, as the project is a home folder" if scope.guard.paths.too_wide else "the project and /tmp"
        return (
            f"Sandbox: commands write only to {where}; .git and NoirCode's config are read-only. "
            'If this write is needed, run it again with access="full".'
        )
    if not job.exit and job.status != "timeout":
        return None
    if output.startswith(("bwrap: ", "nsenter: ")):
        return 'Sandbox: it could not start this command. If the cause cannot be mended, use access="full".'
    if "No such file" in output and any(map(os.path.exists, _IN_TEMP.findall(output))):
        return 'Sandbox: it has its own /tmp. For a file in the host\'s, use the read tool or access="full".'
    if not job.access and _OFFLINE.search(output or job.command):
        return (
            "Sandbox: there is no network, and localhost has only this session's servers. "
            'If that is the cause, run it again with access="network".'
        )
    if _OUT_OF_REACH.search(output):
        return (
            "Sandbox: credentials, sudo and the host's sockets (docker, ssh-agent) are out of reach. "
            'If that is the cause, run it again with access="full".'
        )
    return None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _cache(scope: Scope) -> Path:
    return paths.cache_folder() / "sandbox" / hashlib.sha256(bytes(scope.project)).hexdigest()[:16]


def _listed(scope: Scope) -> Iterator[Path]:
    """Not those inside another writable folder: a command could turn them into links to anywhere."""
    listed = [Path(os.path.normpath(scope.project / _expanded(scope, name))) for name in scope.config.writable]
    listed = [path for path in listed if _real(path) != Path("/")]  # that would be no sandbox at all
    around = listed if scope.guard.paths.too_wide else [*listed, scope.project]
    for path in listed:
        if not any(path.is_relative_to(other) for other in around if other != path):
            yield _real(path)


def _expanded(scope: Scope, name: str) -> Path:
    return scope.resolve(name) if name.startswith("~") else Path(name)


def _hidden(home: Path) -> Iterator[Path]:
    own = (paths.config_folder(), paths.config_file(), paths.data_folder(), paths.state_folder())
    yield from map(_real, (*own, paths.cache_folder()))
    for folder in {home, _real(Path.home())}:
        for name in (*SECRET_IN_HOME, *_SOCKETS_IN_HOME):
            if os.path.exists(path := f"{folder}/{name}") and not _only_names_a_registry(path):
                yield _real(Path(path))


def _only_names_a_registry(path: str) -> bool:
    """Without its `.npmrc`, npm would quietly install from somewhere else."""
    with suppress(OSError):
        return path.endswith("/.npmrc") and not re.search(
            rb"(?i)_auth|_password|key|://[^/\s]*@", Path(path).read_bytes()
        )
    return False


def _git_folders(marker: Path) -> Iterator[Path]:
    """Where a `.git` file of a linked worktree or a submodule leads."""
    for prefix in ("gitdir:", ""):
        try:
            if not marker.is_file():
                return
            with marker.open("rb") as file:
                folder = _real(marker.parent / os.fsdecode(file.read(4096)).removeprefix(prefix).strip())
            if not (folder / "HEAD").is_file():
                return
        except (OSError, ValueError):
            return
        yield folder
        marker = folder / "commondir"
