"""What every part of the settings shares."""

from pydantic import BaseModel, ConfigDict


class ConfigError(Exception):
    """A setting is wrong or missing. The message names it and says what to do."""


class Section(BaseModel):
    """Unknown keys are kept in `model_extra`, for the loader to warn about."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True, use_attribute_docstrings=False)
