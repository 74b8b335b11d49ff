"""Carry out a recorded list of changes. Running it again after a crash finishes the job."""

import errno
import os
import stat
from collections.abc import Callable
from pathlib import Path

from noircode.workspace import journal
from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.state import ABSENT, Change, State, Uncaptured, is_real, read_path


def restore(history: History, changes: list[Change], journal_folder: Path) -> dict[str, str]:
    """Returns the paths that it left, each with the reason."""
    failures: dict[str, str] = {}
    ordered = sorted(changes)

    def each(act: Callable[[Change], None], some: list[Change]) -> None:
        for change in some:
            try:
                if change.path not in failures:
                    act(change)
            except (OSError, Uncaptured) as error:
                failures[change.path] = getattr(error, "strerror", None) or str(error)

    each(_unlock, [change for change in ordered if change.before.is_folder])
    each(_remove, [change for change in ordered[::-1] if change.before != ABSENT and _replaces(change)])
    each(lambda c: _write(c, history, journal_folder), [c for c in ordered if c.after != ABSENT])
    each(_set_folder_mode, [change for change in ordered[::-1] if change.after.is_folder])
    return failures


def _replaces(change: Change) -> bool:
    return change.before.kind != change.after.kind or change.before.kind == stat.S_IFLNK


def _same(now: State, state: State) -> bool:
    """A folder's mode is loosened while it is worked in."""
    return now == state or (now.is_folder and state.is_folder)


def _changed_meanwhile() -> OSError:
    return OSError(errno.ESTALE, "something else changed it just now")


def _unlock(change: Change) -> None:
    now, _ = read_path(change.path)
    if now.is_folder and ~now.mode & stat.S_IRWXU:
        os.chmod(change.path, now.mode | stat.S_IRWXU)


def _remove(change: Change) -> None:
    now, _ = read_path(change.path)
    if _same(now, change.before):
        (os.rmdir if now.is_folder else os.unlink)(change.path)
    elif now != ABSENT and not _same(now, change.after):
        raise _changed_meanwhile()


def _write(change: Change, history: History, journal_folder: Path) -> None:
    path, before, after = change[:3]
    now, content = read_path(path)
    if _same(now, after):
        return
    if now != (ABSENT if _replaces(change) else before) or not is_real(os.path.dirname(path)):
        raise _changed_meanwhile()
    if after.is_folder:
        os.mkdir(path, stat.S_IMODE(after.mode) | stat.S_IRWXU)
    elif after.kind == stat.S_IFLNK:
        os.symlink(history.content(after), os.fsencode(path))
    elif now.digest == after.digest:
        os.chmod(path, stat.S_IMODE(after.mode))
    else:
        old = None if now == ABSENT else content
        write = journal.Change(Path(path), old, history.content(after), stat.S_IMODE(after.mode))
        journal.apply_changes([write], journal_folder)


def _set_folder_mode(change: Change) -> None:
    now, _ = read_path(change.path)
    if now.is_folder and now != change.after:
        os.chmod(change.path, stat.S_IMODE(change.after.mode))
