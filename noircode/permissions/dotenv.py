"""Find a project's `.env` files and the secret-looking values in them."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from noircode.config.cached import Cached, Watched
from noircode.config.paths import folders_between
from noircode.permissions.secrets import SHORTEST, env_files_among, is_env_file, mask_for
from noircode.workspace.text import BinaryError, decode

_MOST_BYTES = 256 * 1024
_MOST_FOLDERS = 100
_MOST_ENTRIES = 2000
_RESCAN_SECONDS = 60
_SKIPPED = frozenset({"node_modules", "venv", "vendor", "target", "build", "dist", "__pycache__"})

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:\#[ \t]*)?(?:export[ \t]+)?(?P<lead>(?P<name>[A-Za-z_][\w.-]*)[ \t]*[=:][ \t]*)"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)'|`(?P<ticked>[^`]*+)`|(?P<bare>[^\n]*))""",
    re.MULTILINE,
)
_SECRET_NAME = re.compile(
    r"secret|token|passw|credential|private|(^|_)(pass|pwd|salt|auth|dsn|pat)(_|$)|key(_|$)", re.IGNORECASE
)
_ABOUT_A_SECRET = re.compile(r"_(url|uri|host|domain|file|path|dir|ttl|timeout|expiry|algorithm)$", re.IGNORECASE)
_MAY_CARRY_ONE = re.compile(r"[\w-]{20}|\?")
_URL_PASSWORD = re.compile(r"://[^:/@\s]*:([^/\s]+)@")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]*[A-Za-z0-9+/]{20}[\w+/=.-]*")
_ORDINARY = re.compile(r"[a-z_-]{1,15}|[A-Z][a-z]{1,14}")
_NO_SECRET = re.compile(r"true|false|none|null|\d{1,5}|\$\{?\w+\}?|\.{0,2}/[a-z_./-]+", re.IGNORECASE)
_MENTION = re.compile(r"(?<![\w./-])[\w./-]{1,200}/\.env(?:\.[\w.]+)?")


def env_files(project: Path, location: Path) -> set[str]:
    """Those from the project's root to the location as they are now, and nearby ones as of lately."""
    found = set(_nearby(project, int(time.monotonic() // _RESCAN_SECONDS)))
    for folder in folders_between(project, location):
        found.update(_in_folder(folder))
    return found


def mentioned_env_files(text: str, location: Path) -> set[str]:
    """Those that a command or its output names, as a recursive search does."""
    names = list(dict.fromkeys(_MENTION.findall(text)))[:50] if "/.env" in text else []
    paths = (location / name for name in names if is_env_file(os.path.basename(name)))
    return {os.path.realpath(path) for path in paths if os.path.isfile(path)}


@Cached
def env_masks(path: str, watched: Watched) -> Mapping[str, str]:
    """What to show in place of each secret in the file."""
    watched.add(Path(path))
    if not os.path.isfile(path):
        return {}
    masks: dict[str, str] = {}
    with suppress(OSError, BinaryError), open(path, "rb") as file:
        data = file.read(_MOST_BYTES)
        # Both as a command that copies its bytes shows it, and as one that knows its encoding does.
        masks.update(_masks(re.sub("\r\n?", "\n", data.decode("utf-8-sig", "replace"))))
        masks.update(_masks(decode(data).text))
    return masks


def _masks(text: str) -> Iterator[tuple[str, str]]:
    for match in _ASSIGNMENT.finditer(text):
        name, mask = match["name"], mask_for(match["name"])
        quoted = match["double"] or match["single"] or match["ticked"]
        value = quoted or (match["bare"] or "").split(" #")[0].strip()
        if password := _URL_PASSWORD.search(value):
            yield f":{password[1]}@", f":{mask}@"
            if _is_distinctive(password[1]):
                yield password[1], mask
        elif not value or _is_no_secret(name, value):
            continue
        elif _SECRET_NAME.search(name) and not _is_distinctive(value):
            # A password such as "postgres" is masked only beside its name: elsewhere it is just a word.
            lead = match["lead"] + (match[0][-1] if quoted else "")
            yield lead + value, lead + mask
            yield f"{name}={value}", f"{name}={mask}"
        elif _SECRET_NAME.search(name) or _RANDOM.fullmatch(value[:200]):
            lines = (line.strip() for line in value.replace("\\n", "\n").split("\n"))
            yield value, mask
            yield from ((line, mask) for line in lines if _is_distinctive(line) and line[:5] != "-----")


def _is_no_secret(name: str, value: str) -> bool:
    plain = not (_MAY_CARRY_ONE.search(value) or _RANDOM.fullmatch(value[:200]))
    return bool(_NO_SECRET.fullmatch(value) or (plain and _ABOUT_A_SECRET.search(name)))


def _is_distinctive(value: str) -> bool:
    return len(value) >= SHORTEST and not _ORDINARY.fullmatch(value)


@Cached
def _in_folder(folder: Path, watched: Watched) -> list[str]:
    watched.add(folder)
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [os.path.realpath(folder / name) for name in env_files_among(names)]


@lru_cache(maxsize=32)
def _nearby(project: Path, _period: int) -> list[str]:
    """Breadth first, and only so far: this runs on the way to the model."""
    found: list[str] = []
    folders, seen = deque([str(project)]), 0
    for _ in range(_MOST_FOLDERS):
        if not folders or seen > _MOST_ENTRIES:
            break
        try:
            entries = list(os.scandir(folders.popleft()))
        except OSError:
            continue
        seen += len(entries)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name[0] != "." and entry.name not in _SKIPPED:
                    folders.append(entry.path)
            elif is_env_file(entry.name):
                found.append(os.path.realpath(entry.path))
    return found
