"""JSON as providers send and accept it.

Servers that count in UTF-16 may end a delta between the two halves of an emoji. A half by itself is not text:
it can be neither stored nor sent.
"""

import json
from functools import partial
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

# Cached values would be scattered over the heap for good, and keep it from being given back.
_parse = partial(from_json, cache_strings="keys")


def encode(value: Any) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:
        return join_halves(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def decode(data: bytes) -> Any:
    """Raises `ValueError`."""
    try:
        return _parse(data)
    except ValueError:
        return _parse(encode(decode_keeping_halves(data)))


def decode_keeping_halves(data: bytes) -> Any:
    """For an event whose other half is in the next. Raises `ValueError`."""
    try:
        return _parse(data)
    except ValueError:
        return json.loads(data.decode(errors="replace"))


def join_halves(text: str) -> str:
    """Each surrogate pair becomes its character, and a half that is left over becomes `?`."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass").encode(errors="replace").decode()
