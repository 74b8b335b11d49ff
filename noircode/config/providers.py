"""The `[providers]` tables."""

from typing import Literal

from pydantic import PositiveInt

from noircode.config.section import Section


class ModelSettings(Section):
    context: PositiveInt | None = None
    output: PositiveInt | None = None


class ProviderSettings(Section):
    api: Literal["openai-chat", "openai-responses", "anthropic", "gemini"] | None = None
    base_url: str | None = None
    api_key: str | None = None
    api_key_env: str | None = None
    models: dict[str, ModelSettings] = {}
