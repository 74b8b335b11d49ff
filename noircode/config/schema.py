"""The settings in `noircode.toml`."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from noircode.config.providers import ProviderSettings
from noircode.config.section import Section


class PolicySetting(Section):
    model_config = ConfigDict(extra="forbid")

    action: str
    resource: str = "*"


class RuleSetting(PolicySetting):
    effect: Literal["allow", "ask", "deny"]


class LimitSettings(Section):
    max_steps: PositiveInt | None = None
    run_timeout_ms: PositiveInt | None = None
    delivery_timeout_ms: PositiveInt | None = None
    history_messages: PositiveInt | None = None
    tool_result_bytes: PositiveInt | None = None
    model_retries: NonNegativeInt | None = None
    retry_wait_ms: NonNegativeInt | None = None


class CompactionSettings(Section):
    auto: bool = True
    keep_tokens: NonNegativeInt = 20_000


class WebSettings(Section):
    search: Literal["searxng", "brave"] | None = None
    url: str | None = None
    api_key_env: str | None = None


class McpSettings(Section):
    command: list[str] | None = None
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    enabled: bool = True
    timeout_ms: PositiveInt = 120_000


class Config(Section):
    model: str | None = Field(None, description="The default model, as provider/model.")
    small_model: str | None = Field(None, description="Writes session titles; by default the session's.")
    agent: str = "build"
    instructions: list[str] = Field([], description="Files, or text, to add to the system prompt.")
    budget: PositiveFloat | None = Field(None, description="What a session may spend, in USD.")
    database: str | None = Field(None, description="A PostgreSQL URL to use in place of SQLite.")
    sandbox: Literal["auto", "off"] = "auto"
    writable: list[str] = Field([], description="More folders that sandboxed commands may write to.")
    pass_env: list[str] = Field([], description="Provider keys that commands may see.")
    plugins: list[str] = []
    permissions: list[RuleSetting] = []
    policies: list[PolicySetting] = []
    limits: LimitSettings = Field(default_factory=LimitSettings)
    compaction: CompactionSettings = Field(default_factory=CompactionSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    providers: dict[str, ProviderSettings] = {}
    mcp: dict[str, McpSettings] = {}
    channels: dict[str, dict[str, Any]] = {}  # validated when the channel is built
    tui: dict[str, Any] = {}  # read by the terminal interfaces themselves
