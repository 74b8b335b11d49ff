"""What every part of the settings shares."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _checked_path(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


PathText = Annotated[str, AfterValidator(_checked_path)]


class ConfigError(Exception):
    """A setting is wrong or missing. The message names it and says what to do."""


class Section(BaseModel):
    """Unknown keys are kept in `model_extra`, for the loader to warn about."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True, use_attribute_docstrings=False)
