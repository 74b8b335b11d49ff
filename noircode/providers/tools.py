"""Fit tools from anywhere to what every API accepts, so that one odd tool cannot fail a request."""

import hashlib
import re
from functools import lru_cache

from noircode.protocol.messages import Json

_COMBINERS = ("allOf", "anyOf", "oneOf")


@lru_cache(maxsize=1024)
def portable_name(name: str) -> str:
    if re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}", name):
        return name
    return f"_{re.sub(r'[^a-zA-Z0-9_-]', '_', name)[:53]}_{digest(name)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]


def object_schema(schema: Json) -> Json:
    """The root must be a plain object. Its alternatives' fields are all offered; the tool validates."""
    branches = [branch for key in _COMBINERS for branch in schema.get(key) or () if isinstance(branch, dict)]
    properties = {name: field for part in (*branches, schema) for name, field in (part.get("properties") or {}).items()}
    rest = {key: value for key, value in schema.items() if key not in _COMBINERS}
    return {**rest, "type": "object", "properties": properties}
