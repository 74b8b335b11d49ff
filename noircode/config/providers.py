"""The `[providers]` tables."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt

from noircode.config.section import PathText, Section

Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]


def checked_url(text: str) -> str:
    url = urlsplit(text := text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or re.search(r"\s", text):
        raise ValueError("must be a URL such as http://127.0.0.1:8080/v1")
    if url.username is not None:
        raise ValueError("must not hold a user name or password; use api_key or headers")
    return text


def _checked_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
            raise ValueError(f"the header {name!r} must be one line of ASCII")
    return headers


def _checked_variable(name: str) -> str:
    """Messages show the name, so a key that was pasted in its place must not pass."""
    like_a_key = len(name) >= 24 and re.search("[a-z]", name) and re.search(r"(?=[^_]*\d)[^_]{20}", name)
    if like_a_key or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("must be the name of an environment variable, such as MY_API_KEY, and not the key itself")
    return name


VariableName = Annotated[str, AfterValidator(_checked_variable)]


class CostSettings(Section):
    """USD per million tokens. Cached tokens cost as much as input unless they are given."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelSettings(Section):
    context: PositiveInt | None = None
    output: PositiveInt | None = None
    effort: str | None = Field(None, description="The reasoning effort when the session names none.")
    images: bool | None = None
    cost: CostSettings | None = None
    body: dict[str, Any] = Field({}, description="More fields for every request.")


class ProviderSettings(Section):
    api: Api | None = None
    base_url: Annotated[str, AfterValidator(checked_url)] | None = None
    api_key: str | None = Field(None, repr=False)
    api_key_env: VariableName | None = None
    headers: Annotated[dict[str, str], AfterValidator(_checked_headers)] = Field({}, repr=False)
    proxy: str | None = Field(None, repr=False, description='In place of HTTPS_PROXY; "" for none.')
    ca_file: PathText | None = Field(None, description="Certificates to trust besides the usual ones.")
    first_byte_timeout_ms: PositiveInt | None = None
    idle_timeout_ms: PositiveInt | None = None
    require_finish_reason: bool = Field(True, description="False for a chat server that never sends one.")
    models: dict[str, ModelSettings] = {}
