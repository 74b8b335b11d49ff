"""Validated fields that several routes share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from noircode.config.schema import checked_action
from noircode.protocol.sessions import Rule

SessionId = Annotated[str, Field(pattern=r"^ses_[A-Za-z0-9_-]{1,100}$")]
MessageId = Annotated[str, Field(pattern=r"^msg_[A-Za-z0-9_-]{1,100}$")]
Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
PageSize = Annotated[int, Field(ge=1, le=10_000)]
Rules = list[Annotated[Rule, AfterValidator(lambda rule: {**rule, "action": checked_action(rule["action"])})]]
