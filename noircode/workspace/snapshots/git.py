"""The little that snapshots read of a repository. Nothing here writes to one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress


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


def ignored_with_tracked_files(repository: str, also_ignored: Iterable[str]) -> set[str]:
    """The folders on the way to files that are tracked although a pattern ignores them."""
    if not git_folder(repository):
        return set()
    import subprocess

    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-zci", "--exclude-standard"]
    command += (f"--exclude={name}/" for name in also_ignored)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        listed = subprocess.run(
            command, cwd=repository, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return set()
    folders = set()
    for path in os.fsdecode(listed.stdout).split("\0"):
        while path := os.path.dirname(path):
            folders.add(os.path.join(repository, path))
    return folders
