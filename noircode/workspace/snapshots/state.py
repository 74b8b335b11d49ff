"""What a path holds at one moment, and a change from one such state to another."""

import hashlib
import os
import stat
from enum import IntEnum
from typing import NamedTuple

MB = 1 << 20
MAX_FILE_BYTES = 100 * MB
TOO_LARGE = f"it is larger than {MAX_FILE_BYTES // MB} MB"
IN_GIT = "undo never writes to .git"


class Uncaptured(Exception):
    """A path's content cannot be kept. The message says why."""


class State(NamedTuple):
    mode: int = 0  # type and permissions, as `lstat` gives them; 0 if nothing is there
    digest: str = ""  # of a file's bytes or a link's target

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


ABSENT = State()


class Doubt(IntEnum):
    """How sure it is that a change is the session's own."""

    NONE = 0
    SHARED = 1  # someone else had time to make it; restored unless the user keeps it
    UNSURE = 2  # as likely someone else's; left alone unless the user says so
    MOVED_IN = 3  # from a place that is not covered, so taking it back would delete the only copy


class Change(NamedTuple):
    path: str
    before: State
    after: State
    doubt: Doubt = Doubt.NONE
    problem: str = ""  # why a side was not captured; the states then say only what kind was there
    id: int = 0

    @property
    def of_file(self) -> bool:
        """Whether a file or link, with its content, is on either side."""
        return bool(self.before.digest or self.after.digest)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def state_of(mode: int, content: bytes) -> State:
    return State(mode, digest_of(content) if stat.S_ISREG(mode) or stat.S_ISLNK(mode) else "")


def read_content(path: str, status: os.stat_result) -> bytes:
    """A file's bytes or a link's target, never following a link or waiting on a pipe."""
    try:
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(path))
        if not stat.S_ISREG(status.st_mode):
            raise Uncaptured("it is a socket, pipe or device")
        if status.st_size > MAX_FILE_BYTES:
            raise Uncaptured(TOO_LARGE)
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            content = os.read(descriptor, status.st_size + 1)
            while len(content) < status.st_size and (more := os.read(descriptor, MB)):
                content += more
            return content
        finally:
            os.close(descriptor)
    except OSError as error:
        raise Uncaptured(f"it could not be read: {error.strerror}") from error


def read_path(path: str) -> tuple[State, bytes]:
    """What is at a real path now. Whatever lies behind a linked folder is not at that path."""
    if ".git" in path.split(os.sep):
        raise Uncaptured(IN_GIT)
    if not is_real(os.path.dirname(path)):
        return ABSENT, b""
    try:
        status = os.lstat(path)
    except FileNotFoundError, NotADirectoryError:
        return ABSENT, b""
    except OSError as error:
        raise Uncaptured(f"it could not be read: {error.strerror}") from error
    content = b"" if stat.S_ISDIR(status.st_mode) else read_content(path, status)
    return state_of(status.st_mode, content), content


def is_real(folder: str) -> bool:
    """Whether no link lies on the way to it."""
    while folder != os.sep and not os.path.islink(folder):
        folder = os.path.dirname(folder)
    return folder == os.sep


def is_under(path: str, tops: set[str]) -> bool:
    """Whether the path, or a folder above it, is one of `tops`."""
    while path and path not in tops:
        path = path.rpartition(os.sep)[0]
    return bool(path)
