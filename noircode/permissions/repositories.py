"""Where a repository keeps its settings, and whether they could make git run a program."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from noircode.config.cached import Cached, Watched

_MOST_BYTES = 2**20  # git refuses a longer `.git` file
# A repository that came as an archive brings its own config, and reading it runs what these settings name.
_RUNS_WHEN_READ = re.compile(
    rb"fsmonitor|hookspath|worktree|include|promisor|partialclone|showsignature|\[\s*(diff|filter|gpg|hook|submodule)",
    re.IGNORECASE,
)
# What `git init` and `git clone` write, and a user's name.
_ORDINARY_LINE = re.compile(
    rb'\s*(\[(core|user|extensions|submodule|(remote|branch|submodule) "[^"\\]*")\]'
    rb"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    rb"|objectformat|refstorage|url|fetch|tagopt|remote|merge|active|name|email) = [^\\]*)?",
    re.IGNORECASE,
)
_SUBMODULE_MODE = re.compile(rb"\0\0\xe0(?=\0)")  # 0o160000
_WORKTREE_LINE = re.compile(rb"\s*worktree = ([\w./ -]+)")


def git_folders(marker: Path) -> list[Path]:
    """The real folder that a `.git` is or points to, and then the one that it shares with other worktrees."""
    folder = _pointed_to(marker, "gitdir: ") if os.path.isfile(marker) else Path(os.path.realpath(marker))
    if not (folder and os.path.lexists(folder / "HEAD")):
        return []
    common = _pointed_to(folder / "commondir")
    return [folder, common] if common and os.path.isdir(common / "objects") else [folder]


def submodule_folders(folder: Path) -> Iterator[Path]:
    """The git folders that one holds for its submodules."""
    for inner, folders, files in os.walk(folder / "modules"):
        if "HEAD" in files:
            folders[:] = {"modules"}.intersection(folders)
            yield Path(inner)


def active_parts(folder: Path, project: Path) -> list[Path]:
    """Those of a git folder's settings and hooks that go beyond what git itself sets up."""
    parts = [folder / name for name in ("config", "config.worktree") if not _is_ordinary(folder / name, project)]
    if os.path.lexists(folder / "commondir") and len(git_folders(folder)) < 2:
        parts.append(folder / "commondir")
    if _has_hooks(hooks := folder / "hooks"):
        parts.append(hooks)
    return parts


@Cached
def is_safe_to_read(key: tuple[Path, Path], watched: Watched) -> bool:
    """git would find the project's own repository from the folder, and that runs nothing when read."""
    folder, project = key
    if not folder.is_relative_to(project):
        return False
    for inner in (folder, *folder.parents[: len(folder.parts) - len(project.parts)]):
        if watched.add(inner / "HEAD") or (inner != project and watched.add(inner / ".git")):
            return False
    watched.add(marker := project / ".git")
    own, *shared = git_folders(marker) or [marker]
    store = shared[0] if shared else own
    if watched.add(own / "commondir") and not shared:
        return False
    if watched.add(store / "hooks" / "post-index-change") or watched.add(store / "modules"):
        return False
    watched.add(index := own / "index")
    if any(map(_lists_submodule, (index, *own.glob("sharedindex.*")))):
        return False
    watched.add(store / "config")
    config = _small_file(store / "config")
    return config is not None and not _RUNS_WHEN_READ.search(config)


def _lists_submodule(index: Path) -> bool:
    """One may hold its own repository, with no trace under `modules`. `git status` runs what that names."""
    if not os.path.isfile(index):
        return False
    try:
        data = index.read_bytes()
    except OSError:
        return True
    padded = data[4:8] != b"\0\0\0\4"  # before version 4, a mode lies four bytes past a multiple of eight
    return any(not padded or found.start() % 8 == 4 for found in _SUBMODULE_MODE.finditer(data))


def _has_hooks(folder: Path) -> bool:
    try:
        return folder.is_symlink() or any(not name.endswith(".sample") for name in os.listdir(folder))
    except OSError:  # git needs no listing to run one
        return os.path.isdir(folder)


def _is_ordinary(config: Path, project: Path) -> bool:
    """A linked one is not: its other name can be written later."""
    if not os.path.lexists(config):
        return True
    if config.is_symlink() or config.stat().st_nlink > 1 or (text := _small_file(config)) is None:
        return False

    def names_a_submodule(line: bytes) -> bool:
        found = _WORKTREE_LINE.fullmatch(line)
        return bool(found and project in Path(os.path.realpath(config.parent / found[1].decode())).parents)

    return all(_ORDINARY_LINE.fullmatch(line) or names_a_submodule(line) for line in text.splitlines())


def _pointed_to(file: Path, prefix: str = "") -> Path | None:
    text = _small_file(file)
    if not text or b"\0" in text:
        return None
    return Path(os.path.realpath(file.parent / os.fsdecode(text).removeprefix(prefix).rstrip("\r\n")))


def _small_file(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MOST_BYTES:
            return path.read_bytes()
    return None
