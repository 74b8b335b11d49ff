"""What checking a provider's request takes, whoever the provider is."""

import codecs
import hmac
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from noircode.runtime.channel import Rejected
from noircode.runtime.schema import describe_errors

TOLERANCE_SECONDS = 300


def required(name: str, secret: str) -> str:
    """Anyone can sign with an empty secret."""
    if not (isinstance(secret, str) and secret.strip()):
        raise ValueError(f"The channel's {name} is empty.")
    return secret.strip()


def check_signature(expected: str, offered: Iterable[str]) -> None:
    if not any(hmac.compare_digest(expected.encode(), signature.encode()) for signature in offered):
        raise Rejected("The signature is missing or wrong.", 401)


def check_fresh(timestamp: str) -> None:
    if not re.fullmatch("[0-9]{1,12}", timestamp) or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise Rejected("The timestamp is missing, or more than five minutes off.", 401)


def read_object(body: bytes) -> dict[str, Any]:
    try:
        value = from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise Rejected(f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(value, dict):
        raise Rejected("The body must be a JSON object.")
    return value


@contextmanager
def normalizing() -> Iterator[None]:
    """What is authentic and yet malformed is the sender's to mend."""
    try:
        yield
    except ValidationError as error:
        raise Rejected(f"The event is not valid: {describe_errors(error)}.") from None
    except ValueError as error:
        raise Rejected(str(error)) from None
