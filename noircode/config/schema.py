"""The settings in `noircode.toml`. The descriptions go into its JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from noircode.config.providers import ProviderSettings, VariableName
from noircode.config.section import PathText, Section

ACTIONS = (
    *("read", "edit", "shell", "shell.network", "shell.full"),
    *("web", "subagent", "skill", "todo", "question"),
)
JUDGED_AS = {
    **dict.fromkeys(("write", "patch"), "edit"),
    **dict.fromkeys(("grep", "glob"), "read"),
    **dict.fromkeys(("webfetch", "websearch"), "web"),
    "bash": "shell",
}


def checked_action(action: str) -> str:
    """As rules spell it. Raises `ValueError` if no call has it: a rule that matches nothing protects nothing."""
    plain = action.strip().lower()
    if plain in JUDGED_AS:
        raise ValueError(f'no call has the action "{action}"; use "{JUDGED_AS[plain]}"')
    return plain if plain in ACTIONS else action.strip()


class PolicySetting(Section):
    model_config = ConfigDict(extra="forbid")

    action: Annotated[str, AfterValidator(checked_action)] = Field(
        min_length=1, description=f"One of {', '.join(ACTIONS)}, or another tool's name."
    )
    resource: str = Field(default="*", min_length=1, description="A path, command or host; * and ? are wildcards.")


class RuleSetting(PolicySetting):
    effect: Literal["allow", "ask", "deny"] = Field(description="What happens to a call that matches.")


class LimitSettings(Section):
    max_steps: PositiveInt | None = Field(default=None, description="Model steps in one turn.")
    run_timeout_ms: PositiveInt | None = Field(default=None, description="Working time of one turn.")
    delivery_timeout_ms: PositiveInt | None = Field(default=None, description="Time to send a channel's reply.")
    history_messages: PositiveInt | None = Field(default=None, description="Messages before history is compacted.")
    tool_result_bytes: PositiveInt | None = Field(default=None, description="What the model sees of one result.")
    model_retries: NonNegativeInt | None = Field(default=None, description="Retries of a failed model request.")
    retry_wait_ms: NonNegativeInt | None = Field(default=None, description="The longest wait before a retry.")


class CompactionSettings(Section):
    auto: bool = Field(default=True, description="Summarise old history when the window fills.")
    keep_tokens: NonNegativeInt = Field(default=20_000, description="Recent history that is kept word for word.")


class WebSettings(Section):
    search: Literal["searxng", "brave"] | None = Field(default=None, description="The search service.")
    url: str | None = Field(default=None, description="The search service's address.")
    api_key_env: VariableName | None = Field(
        default=None, description="The variable that holds the search service's key."
    )


class McpSettings(Section):
    command: list[str] | None = Field(default=None, description="Starts a server that speaks over stdio.")
    env: dict[str, str] = Field(default={}, description="More variables for the command.")
    url: str | None = Field(default=None, description="The address of a server that speaks HTTP.")
    headers: dict[str, str] = Field(default={}, description="Sent with each request to the url.")
    enabled: bool = Field(default=True, description="Whether the server is used.")
    timeout_ms: PositiveInt = Field(default=120_000, description="How long one call may take.")


class Config(Section):
    model: str | None = Field(default=None, description="The default model, as provider/model.")
    small_model: str | None = Field(default=None, description="Writes session titles; by default the session's.")
    agent: str = Field(default="build", description="The agent that new sessions start with.")
    instructions: list[PathText] = Field(default=[], description="Files, or text, to add to the system prompt.")
    budget: PositiveFloat | None = Field(default=None, description="What a session may spend, in USD.")
    database: str | None = Field(default=None, description="A PostgreSQL URL to use in place of SQLite.")
    sandbox: Literal["auto", "off"] = Field(default="auto", description="auto confines commands where it can.")
    writable: list[PathText] = Field(default=[], description="More folders that sandboxed commands may write to.")
    pass_env: list[str] = Field(default=[], description="Variables with provider keys that commands may see.")
    plugins: list[PathText] = Field(default=[], description="Local folders, or names of installed packages.")
    permissions: list[RuleSetting] = Field(default=[], description="Rules for tool calls; the last match wins.")
    policies: list[PolicySetting] = Field(default=[], description="Calls that are denied, whatever any rule says.")
    limits: LimitSettings = Field(default_factory=LimitSettings, description="Bounds on a turn.")
    compaction: CompactionSettings = Field(
        default_factory=CompactionSettings, description="How history is kept within the model's window."
    )
    web: WebSettings = Field(default_factory=WebSettings, description="Search for the web tool.")
    providers: dict[str, ProviderSettings] = Field(default={}, description="Model providers, by name.")
    mcp: dict[str, McpSettings] = Field(default={}, description="MCP servers, by name.")
    # A channel validates its own table when it is built, and the terminal interfaces read theirs.
    channels: dict[str, dict[str, Any]] = Field(default={}, description="Chat and webhook channels, by name.")
    tui: dict[str, Any] = Field(default={}, description="The look and keys of the terminal interfaces.")
