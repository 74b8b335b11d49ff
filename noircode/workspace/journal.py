"""Change several files all or not at all, even if the process dies on the way.

A record of the changes is written first and stays locked while they are made. One that is found
unlocked belongs to a dead process, and is rolled back unless every change was made.
"""

import errno
import fcntl
import logging
import marshal
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from noircode.workspace.files import draft_name, read_file, write_draft, write_in_place
from noircode.workspace.lines import shared_length

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """None stands for no file."""

    path: Path  # a real path
    before: bytes | None
    after: bytes | None
    mode: int | None = None  # by default the file's own


class RollbackFailed(OSError):
    """Some files are left changed. The record is kept, for `recover` to try again."""


class _Entry(NamedTuple):
    path: str
    draft: str
    before: bytes | None
    after: bytes | None
    mode: int | None  # before the change
    folders: list[str]  # that the change creates, deepest first


def apply_changes(changes: Sequence[Change], journal: Path) -> None:
    """Make every change, or raise `OSError` having made none. A file must still hold its `before`."""
    entries = [_entry(change) for change in changes]
    with _record(entries, journal) as record:
        try:
            renames = [_stage(change, entry) for change, entry in zip(changes, entries, strict=True)]
            if len(changes) > 1 or not all(renames):  # one rename is whole by itself
                os.fsync(record.fileno())
            for change, entry, rename in zip(changes, entries, renames, strict=True):
                _commit(change, Path(entry.draft), rename)
        except OSError:
            _roll_back(entries)
            raise


def recover(journal: Path) -> None:
    """Take back the changes that dead processes left unfinished."""
    for path in journal.glob("*.changes"):
        try:
            with open(path, "rb") as record:
                fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # An empty record may be one that its writer has yet to lock.
                if path.exists() and (data := record.read()):
                    with suppress(EOFError, ValueError):  # cut short, so nothing had been changed
                        _settle([_Entry(*entry) for entry in marshal.loads(data)])
                    path.unlink()
        except BlockingIOError, FileNotFoundError:
            continue
        except OSError as error:
            log.warning("Could not take back the unfinished changes in %s: %s", path, error)


def _settle(entries: list[_Entry]) -> None:
    if any(_content(entry) != entry.after or os.path.lexists(entry.draft) for entry in entries):
        _roll_back(entries)


def _content(entry: _Entry) -> bytes | None:
    return read_file(Path(entry.path)) if os.path.isfile(entry.path) else None


def _entry(change: Change) -> _Entry:
    path = change.path
    mode = None if change.before is None else stat.S_IMODE(path.stat().st_mode)
    folders = [str(folder) for folder in path.parents if mode is None and not folder.exists()]
    return _Entry(str(path), str(draft_name(path)), change.before, change.after, mode, folders)


@contextmanager
def _record(entries: list[_Entry], journal: Path) -> Iterator[BinaryIO]:
    journal.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = journal / f"{os.urandom(8).hex()}.changes"
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.write(marshal.dumps([tuple(entry) for entry in entries]))
        record.flush()
        try:
            yield record
        except OSError as error:
            if not isinstance(error, RollbackFailed):
                path.unlink()
            raise
        path.unlink()


def _stage(change: Change, entry: _Entry) -> bool:
    """Do what can fail before anything is changed. Says whether a rename will do."""
    if change.after is None:
        return True
    path, draft = change.path, Path(entry.draft)
    if change.before is None:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif path.stat().st_nlink > 1 or not os.access(path.parent, os.W_OK):
        return False
    if write_draft(draft, change.after, path, change.mode):
        return True
    draft.unlink()
    return False


def _commit(change: Change, draft: Path, rename: bool) -> None:
    path = change.path
    if read_file(path) != change.before:
        raise OSError(errno.ESTALE, "Something else changed it just now", str(path))
    if change.after is None:
        path.unlink()
    elif rename:
        draft.replace(path)
    else:
        write_in_place(path, change.after)
        if change.mode is not None:
            path.chmod(change.mode)


def _roll_back(entries: list[_Entry]) -> None:
    try:
        for entry in reversed(entries):
            if os.path.lexists(entry.draft):
                os.unlink(entry.draft)
            _restore(entry)
    except OSError as error:
        raise RollbackFailed(error.errno, error.strerror, error.filename) from error
    for folder in sorted({folder for entry in entries for folder in entry.folders}, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)


def _restore(entry: _Entry) -> None:
    """Put the old content back, unless somebody else has written since."""
    path, draft = Path(entry.path), Path(entry.draft)
    now = _content(entry)
    only_mode = entry.before == entry.after == now
    if only_mode and entry.mode is not None and stat.S_IMODE(path.stat().st_mode) != entry.mode:
        path.chmod(entry.mode)
    if now == entry.before or not (now == entry.after or _torn(now, entry.before, entry.after)):
        return
    if entry.before is None:
        path.unlink()
        return
    change = Change(path, now, entry.before, entry.mode)
    _commit(change, draft, _stage(change, entry))


def _torn(now: bytes | None, before: bytes | None, after: bytes | None) -> bool:
    """Whether writing one over the other in place, and stopping short, gives `now`."""
    if now is None or before is None or after is None:
        return False
    for old, new in ((before, after), (after, before)):
        written = shared_length(now, new)
        if len(now) >= len(old) and now[written:] == old[written:]:
            return True
    return False
