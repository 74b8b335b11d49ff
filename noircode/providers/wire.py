"""JSON as providers send and accept it."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json


def encode(value: Any) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:  # a lone surrogate, which every API rejects
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def decode(data: bytes) -> Any:
    """Raises `ValueError`."""
    try:
        return from_json(data)
    except ValueError:  # a token can be half a character
        return from_json(encode(json.loads(data.decode(errors="replace"))))
