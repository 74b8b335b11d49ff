"""What the file tools share in taking arguments and in reporting failure."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from noircode.runtime.errors import ToolError


def _usable(text: str) -> str:
    if "\0" in text or len(text.encode()) > 4096:
        raise ValueError("it must not hold a NUL character or be longer than 4096 bytes")
    return text


def _well_formed(text: str) -> str:
    text.encode()  # JSON can carry half of a surrogate pair
    return text


Name = Annotated[str, AfterValidator(_usable)]  # a path or a pattern
Content = Annotated[str, AfterValidator(_well_formed)]
# Some models send a list or an object as a string that holds its JSON.
OR_AS_TEXT = BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)


class Arguments(BaseModel):
    # A misnamed option, were it ignored, would give a wrong result that looks right.
    model_config = ConfigDict(extra="forbid", defer_build=True)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Fail the call with what went wrong with a path."""
    try:
        yield
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise ToolError(f"{name}: Its legacy encoding cannot hold {character!r}. Write it another way.") from None
    except (OSError, ValueError) as error:
        raise ToolError(f"{name}: {reason(error)}") from None


def reason(error: OSError | ValueError) -> str:
    said = getattr(error, "strerror", None) or str(error)
    return said if "\n" in said or said.endswith(".") else f"{said}."
