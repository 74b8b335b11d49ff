"""The providers that work without any settings."""

from dataclasses import dataclass, field

from noircode.config.providers import Api
from noircode.providers.dialect import Dialect


@dataclass(frozen=True)
class Preset:
    title: str
    base_url: str | None = None
    api: Api = "openai-chat"
    key_variables: tuple[str, ...] = ()
    url_variable: str | None = None
    model: str | None = None  # the default
    catalogue: str | None = None  # its id in genai-prices
    keys_page: str | None = None
    list_path: str = "models"
    check_path: str | None = None  # needs a key, where the list of models does not
    local: bool = False
    dialect: Dialect = field(default_factory=Dialect)


# In order of preference, when several are set up and no model is chosen.
PRESETS = {
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "anthropic",
        key_variables=("ANTHROPIC_API_KEY",),
        url_variable="ANTHROPIC_BASE_URL",
        model="claude-sonnet-5-6",
        catalogue="anthropic",
        keys_page="https://platform.claude.com/settings/keys",
        list_path="models?limit=1000",
    ),
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        "openai-responses",
        key_variables=("OPENAI_API_KEY",),
        url_variable="OPENAI_BASE_URL",
        model="gpt-6.2-sol",
        catalogue="openai",
        keys_page="https://platform.openai.com/api-keys",
    ),
    "google": Preset(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        model="gemini-4-neon",
        catalogue="google",
        keys_page="https://aistudio.google.com/apikey",
        list_path="models?pageSize=1000",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        model="anthropic/claude-sonnet-5.6",
        catalogue="openrouter",
        keys_page="https://openrouter.ai/keys",
        check_path="key",
        dialect=Dialect(session_header="x-session-id", nested_effort=True, mark_claude_cache=True),
    ),
    "deepseek": Preset(
        "DeepSeek",
        "https://api.deepseek.com",
        key_variables=("DEEPSEEK_API_KEY",),
        model="deepseek-v4-pro",
        catalogue="deepseek",
        keys_page="https://platform.deepseek.com/api_keys",
        dialect=Dialect(always_echo_reasoning=True),
    ),
    "xai": Preset(
        "xAI",
        "https://api.x.ai/v1",
        key_variables=("XAI_API_KEY",),
        model="grok-4.7",
        catalogue="x-ai",
        keys_page="https://console.x.ai",
    ),
    "mistral": Preset(
        "Mistral",
        "https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        model="mistral-large-4",
        catalogue="mistral",
        keys_page="https://console.mistral.ai/api-keys",
        dialect=Dialect(ask_for_usage=False, echo_reasoning=False, short_call_ids=True, alternate_roles=True),
    ),
    "groq": Preset(
        "Groq",
        "https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        model="openai/gpt-oss-120b",
        catalogue="groq",
        keys_page="https://console.groq.com/keys",
        dialect=Dialect(echo_reasoning=False),
    ),
    "azure": Preset(
        "Azure OpenAI",
        api="openai-responses",
        key_variables=("AZURE_OPENAI_API_KEY",),
        url_variable="AZURE_OPENAI_ENDPOINT",
        catalogue="azure",
        dialect=Dialect(key_header="api-key", max_output_field="max_completion_tokens"),
    ),
    "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", url_variable="OLLAMA_HOST", local=True),
    "lmstudio": Preset("LM Studio", "http://127.0.0.1:1234/v1", local=True, dialect=Dialect(empty_is_overflow=True)),
    "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", local=True),
    "vllm": Preset("vLLM", "http://127.0.0.1:8000/v1", local=True),
}
KEY_VARIABLES = tuple(variable for preset in PRESETS.values() for variable in preset.key_variables)
