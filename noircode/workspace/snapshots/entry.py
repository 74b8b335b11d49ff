"""What a mirror knows of one path."""

import os
import stat
from typing import NamedTuple


class Entry(NamedTuple):
    mode: int
    inode: int
    stamp: int  # see `stamp_of`; inverted if it was taken too soon after a write to be trusted
    missing: str = ""  # why the content was not copied, or the folder not listed
    offset: int = 0  # in the pack
    size: int = 0
    checksum: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def alike(self, other: Entry) -> bool:
        """Without a copy of both sides, only `lstat` can tell."""
        if self.missing or other.missing:
            return self[:2] == other[:2] and self.stamp in (other.stamp, ~other.stamp)
        return (self.mode, self.offset, self.size) == (other.mode, other.offset, other.size)


class Difference(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


def stamp_of(status: os.stat_result) -> int:
    """It changes with a file's content, since no program can set the change time."""
    if stat.S_ISDIR(status.st_mode):
        return 0
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
