"""The rules that `always` saves. They live with the user's data, where no project can write."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict
lazy import hashlib

from noircode.config.records import read_records, write_records
from noircode.protocol.messages import Json

_RECORDS = "permissions.json"


class SavedRule(TypedDict):
    id: str
    project: str
    action: str
    resource: str
    created: int


def saved_rules(project: Path | None = None) -> list[SavedRule]:
    """One project's, or everyone's."""
    rules: Sequence[SavedRule] = read_records(_RECORDS, SavedRule)
    return [rule for rule in rules if project is None or rule["project"] == str(project)]


def save_rules(project: Path, action: str, patterns: list[str], metadata: Json) -> None:
    """A request that spans several actions lists its rules in `metadata["rules"]`."""
    wanted = metadata.get("rules") or [{"action": action, "resource": pattern} for pattern in patterns]
    rules = {rule["id"]: rule for rule in saved_rules()}
    for rule in wanted:
        identity = json.dumps([str(project), rule["action"], rule["resource"]])
        id = f"psv_{hashlib.sha256(identity.encode()).hexdigest()[:10]}"
        created = time.time_ns() // 1_000_000
        rules.setdefault(
            id,
            SavedRule(id=id, project=str(project), action=rule["action"], resource=rule["resource"], created=created),
        )
    write_records(_RECORDS, list(rules.values()))


def remove_rule(id: str) -> bool:
    """Say whether there was such a rule."""
    rules = saved_rules()
    kept = [rule for rule in rules if rule["id"] != id]
    if len(kept) < len(rules):
        write_records(_RECORDS, kept)
    return len(kept) < len(rules)
