"""When a file was made. A move keeps that time; `cp -p` and `tar` can forge only the others."""

import ctypes
import os
import struct
from functools import cache

_AT_FDCWD, _NO_FOLLOW, _STATX_BTIME, _BTIME_OFFSET = -100, 0x100, 0x800, 80


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def birth_time(path: str) -> int:
    """Nanoseconds since the epoch, or 0 where the system does not say."""
    statx, answer = getattr(libc(), "statx", None), ctypes.create_string_buffer(256)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), _NO_FOLLOW, _STATX_BTIME, answer):
        return 0
    (known,) = struct.unpack_from("I", answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return int(seconds * 1_000_000_000 + nanoseconds) if known & _STATX_BTIME else 0
