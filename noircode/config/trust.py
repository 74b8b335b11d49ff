"""Remember which of a project's privileges the user has seen and accepted."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict
lazy import hashlib

from noircode.config.privileges import Privilege
from noircode.config.records import read_records, write_records

RECORDS = "trust.json"


class Trusted(TypedDict):
    project: str
    file: str
    digest: str


def fingerprint(privileges: Sequence[Privilege]) -> str:
    """Names exactly this list, so that a grant is for what was shown."""
    return hashlib.sha256("".join(privilege.digest for privilege in privileges).encode()).hexdigest()[:32]


def accepted(project: Path) -> set[str]:
    """The digests of the privileges that were accepted."""
    return {entry["digest"] for entry in read_records(RECORDS, Trusted) if entry["project"] == str(project)}


def grant(project: Path, privileges: Sequence[Privilege]) -> None:
    """Replaces what was accepted for the same files; other subfolders keep theirs."""
    new = [Trusted(project=str(project), file=str(item.file), digest=item.digest) for item in privileges]
    files = {entry["file"] for entry in new}
    write_records(RECORDS, [*(old for old in read_records(RECORDS, Trusted) if old["file"] not in files), *new])


def revoke(project: Path) -> None:
    write_records(RECORDS, [old for old in read_records(RECORDS, Trusted) if old["project"] != str(project)])
