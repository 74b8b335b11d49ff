"""Change a settings file. Its comments and layout stay."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from noircode.config.document import read_toml
from noircode.config.paths import config_file
from noircode.workspace.files import replace_file


@contextmanager
def table_in(path: Path, name: str) -> Iterator[Any]:
    """Raises `ConfigError` if the file is wrong already."""
    text = path.read_bytes().decode("utf-8-sig") if path.exists() and read_toml(path) else ""
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    yield document.setdefault(name, tomlkit.table(is_super_table=True))
    changed = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    replace_file(path, changed.encode(errors="replace"), 0o600 if path == config_file() else None)
