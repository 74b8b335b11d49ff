"""The server's database, and this host's place in it."""

import fcntl
import os
import re
import socket
from typing import NamedTuple
from urllib.parse import unquote

from noircode.config.load import load_settings
from noircode.config.paths import config_file, data_folder
from noircode.config.private import write_private
from noircode.config.schema import Config
from noircode.config.service import lock_file
from noircode.store import SqlStore, postgres_store, sqlite_store

LOCAL = "local"


class Database(NamedTuple):
    store: SqlStore
    host: str  # names the queue of this host's jobs, and the sessions whose files it has
    secrets: dict[str, str]


def startup_config() -> Config | None:
    """The user's settings, if they may name a database or channels. Other mistakes need not stop a server."""
    path = config_file()
    named = path.is_file() and re.search(rb"database|channels", path.read_bytes().replace(b"\0", b""))
    return load_settings(None).config if named else None


def choose_database(config: Config | None) -> Database:
    if not (url := config and config.database):
        return Database(sqlite_store(data_folder() / "noircode.db"), LOCAL, {})
    password = url.partition("://")[2].rpartition("@")[0].partition(":")[2]
    secrets = {"database URL": url, "database password": unquote(password)} if password else {}
    return Database(postgres_store(url), _host(), secrets)


def _host() -> str:
    """Kept with the snapshots, since a machine's own name changes and is not unique."""
    path = data_folder() / "host"
    with lock_file("host.lock") as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not path.exists():
            write_private(path, f"{socket.gethostname()}-{os.urandom(4).hex()}")
    return path.read_text("utf-8").strip()
