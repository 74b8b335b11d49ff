"""Build channels from the `[channels.NAME]` tables of the user's config."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from noircode.channels import GitHub, Slack, Webhook
from noircode.config.paths import config_file
from noircode.config.section import ConfigError
from noircode.protocol.messages import Json
from noircode.runtime.channel import Channel
from noircode.runtime.schema import describe_errors

_KINDS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "webhook": (Webhook, ("secret", "reply_url")),
    "slack": (Slack, ("secret", "token", "api_url")),
    "github": (GitHub, ("secret", "token", "api_url", "mention")),
}
_SECRETS = ("secret", "token")


class _Table(BaseModel, extra="forbid", str_strip_whitespace=True):
    type: Annotated[Literal["webhook", "slack", "github"], BeforeValidator(lambda kind: str(kind).lower())]
    project: str
    senders: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    approvers: list[Annotated[str, Field(min_length=1)]] | None = None
    agent: str | None = None
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8787, ge=1, le=65535)
    path: str | None = None
    secret: str | None = None
    secret_env: str | None = None
    token: str | None = None
    token_env: str | None = None
    reply_url: str | None = None
    api_url: str | None = None
    mention: str | None = None


class Binding(NamedTuple):
    channel: Channel
    project: Path
    agent: str | None
    address: tuple[str, int]
    secrets: dict[str, str]


def bind(name: str, values: Json) -> Binding:
    try:
        return _bind(name, _Table.model_validate(values))
    except ValueError as error:
        problem = describe_errors(error) if isinstance(error, ValidationError) else error
        raise ConfigError(f"{config_file()}: channels.{name}: {problem}") from None


def _bind(name: str, table: _Table) -> Binding:
    kind, keys = _KINDS[table.type]
    for key in ("token", "token_env", "reply_url", "api_url", "mention"):
        if getattr(table, key) is not None and key.removesuffix("_env") not in keys:
            raise ValueError(f"A {table.type} channel has no `{key}`.")
    project = Path(os.path.expanduser(table.project))
    if not project.is_absolute():
        raise ValueError(f"`project` must be an absolute path, unlike {table.project!r}.")
    options = {key: _secret(table, key) if key in _SECRETS else getattr(table, key) for key in keys}
    given = {key: value for key, value in options.items() if value is not None}
    channel = kind(**given, senders=table.senders, approvers=table.approvers, name=name, path=table.path)
    secrets = {f"channel {name} {key}": given[key] for key in _SECRETS if key in given}
    return Binding(channel, project.resolve(), table.agent, (table.host, table.port), secrets)


def _secret(table: _Table, key: str) -> str:
    value, variable = getattr(table, key), getattr(table, f"{key}_env")
    if (value is None) == (variable is None):
        raise ValueError(f"Set either `{key}` or `{key}_env`.")
    if variable is not None and not (value := os.environ.get(variable, "").strip()):
        raise ValueError(f"The variable {variable} is not set where the service starts. Set it, or use `{key}`.")
    return str(value)
