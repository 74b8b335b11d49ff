"""The little that snapshots read of a repository. Nothing here writes to one."""

import os
from contextlib import suppress
from functools import lru_cache
lazy import subprocess


def git_folder(folder: str) -> str | None:
    """Where the worktree at `folder` keeps its HEAD, if it is one."""
    path = os.path.join(folder, ".git")
    if not os.path.isfile(path):
        return path if os.path.isdir(path) else None
    with suppress(OSError), open(path, "rb") as file:
        return os.path.join(folder, os.fsdecode(file.readline(4096).removeprefix(b"gitdir:").strip()))
    return None


def reflog_size(folder: str) -> int:
    with suppress(OSError):
        if git := git_folder(folder):
            return os.stat(f"{git}/logs/HEAD").st_size
    return 0


def head_moves(folder: str, since: int) -> list[str]:
    """The commits, resets and branch changes logged past a `reflog_size`, in git's words."""
    moves = []
    if reflog_size(folder) > since:
        with suppress(OSError, ValueError), open(f"{git_folder(folder)}/logs/HEAD", "rb") as log:
            log.seek(since)
            for line in log:
                commits, _, message = line.decode(errors="replace").rstrip("\n").partition("\t")
                old, new, *_ = commits.split()
                if old != new or message.startswith("checkout"):
                    moves.append(f"{new[:8]} {message}")
    return moves


def tracked_folders(repository: str) -> frozenset[str]:
    """The folders on the way to a tracked file."""
    with suppress(OSError):
        if git := git_folder(repository):
            index = os.stat(f"{git}/index")
            return _tracked_folders(repository, (index.st_ino, index.st_ctime_ns))
    return frozenset()


@lru_cache(maxsize=256)
def _tracked_folders(repository: str, _index_version: object) -> frozenset[str]:
    # The repository's own settings must not get to start a program.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"]
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_ALLOW_PROTOCOL": ""}
    folders = set()
    with suppress(subprocess.TimeoutExpired):
        listed = subprocess.run(
            command, cwd=repository, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
        for path in os.fsdecode(listed.stdout).split("\0"):
            while (path := path.rpartition("/")[0]) and path not in folders:
                folders.add(path)
    return frozenset(os.path.join(repository, folder) for folder in folders)
