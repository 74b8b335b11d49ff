"""Small lists that NoirCode keeps in the user's data folder: trust, and saved rules."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from noircode.config.cached import Cached, Watched
from noircode.config.paths import data_folder
from noircode.config.private import write_private
from noircode.config.section import ConfigError


def read_records[Record](name: str, type: type[Record]) -> Sequence[Record]:
    return _read((data_folder() / name, list[type]))  # type: ignore[valid-type]


def write_records(name: str, records: Sequence[object]) -> None:
    write_private(data_folder() / name, json.dumps(records, indent=2) + "\n")


@Cached
def _read(key: tuple[Path, Any], watched: Watched) -> Sequence[Any]:
    path, kind = key
    if not watched.add(path):
        return ()
    try:
        return TypeAdapter[list[Any]](kind).validate_json(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError, ValidationError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise ConfigError(f"{path} cannot be read ({cause}). Repair it, or delete it to start anew.") from None
