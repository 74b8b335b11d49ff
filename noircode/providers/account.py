"""Work out a provider's address and key from its preset, the settings and the environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
lazy import difflib

from noircode.config.paths import config_file
from noircode.config.providers import Api, ProviderSettings, checked_url
from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.providers.dialect import Dialect
from noircode.providers.keys import keys_file, stored_keys
from noircode.providers.network import Network, network_for
from noircode.providers.presets import PRESETS, Preset

if TYPE_CHECKING:
    from noircode.providers.adapter import Adapter

ADAPTERS: dict[Api, tuple[str, str]] = {
    "openai-chat": ("chat", "OpenAIChat"),
    "openai-responses": ("responses", "OpenAIResponses"),
    "anthropic": ("anthropic", "Anthropic"),
    "gemini": ("gemini", "Gemini"),
}
STORED = "stored"


@dataclass(frozen=True)
class Account:
    """All that is needed to call one provider."""

    name: str
    preset: Preset
    api: Api
    base_url: str
    key: str | None = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    network: Network
    dialect: Dialect

    def adapter(self, model: str = "", **options: Any) -> Adapter:
        module, name = ADAPTERS[self.api]
        kind: type[Adapter] = getattr(import_module(f"noircode.providers.{module}"), name)
        return kind(
            model=model,
            provider=self.name,
            base_url=self.base_url,
            api_key=self.key,
            headers=dict(self.headers),
            network=self.network,
            dialect=self.dialect,
            **options,
        )


def provider_names(config: Config) -> list[str]:
    """In order of preference: those in the settings, those logged in to, the rest."""
    return list(dict.fromkeys((*config.providers, *(name for name in stored_keys() if name in PRESETS), *PRESETS)))


def settings_of(name: str, config: Config) -> ProviderSettings:
    return config.providers.get(name) or ProviderSettings.model_construct()


def preset_of(name: str) -> Preset:
    return PRESETS.get(name) or Preset(name)


def key_variables(name: str, config: Config) -> tuple[str, ...]:
    own = settings_of(name, config).api_key_env
    return (own,) if own else preset_of(name).key_variables


def find_key(name: str, config: Config, environment: Mapping[str, str]) -> tuple[str, str] | None:
    """The key and its source: `config`, `stored` or a variable. What was set up on purpose comes first."""
    settings = settings_of(name, config)
    if settings.api_key and settings.api_key.strip():
        return settings.api_key.strip(), "config"
    exported = ((environment.get(variable, "").strip(), variable) for variable in key_variables(name, config))
    found = next((pair for pair in exported if pair[0]), None)
    if found and settings.api_key_env:
        return found
    stored = stored_keys().get(name)
    return (stored, STORED) if stored else found


def find_account(name: str, config: Config, environment: Mapping[str, str], key: str | None = None) -> Account:
    """Raises `ConfigError` if the provider is unknown, or lacks an address or a key."""
    if name not in PRESETS and name not in config.providers:
        raise ConfigError(_unknown(name, config))
    preset, settings = preset_of(name), settings_of(name, config)
    base_url = _base_url(name, preset, settings, environment)
    if key is None and (found := find_key(name, config, environment)):
        key = found[0]
    variables = key_variables(name, config)
    if not key and variables and (settings.api_key_env or not (settings.base_url or settings.headers)):
        raise ConfigError(f"There is no key for {name}. Run `noircode auth login {name}`, or set {variables[0]}.")
    usual = network_for(base_url, environment)
    network = Network(
        usual.proxy if settings.proxy is None else settings.proxy or None,
        (*usual.authorities, settings.ca_file) if settings.ca_file else usual.authorities,
        settings.first_byte_timeout_ms or usual.first_byte_timeout_ms,
        settings.idle_timeout_ms or usual.idle_timeout_ms,
    )
    dialect = replace(preset.dialect, require_finish_reason=settings.require_finish_reason)
    headers = tuple(settings.headers.items())
    return Account(name, preset, settings.api or preset.api, base_url, key, headers, network, dialect)


def check_key_characters(name: str, config: Config, environment: Mapping[str, str]) -> None:
    """Raises `ConfigError` for a key that cannot be sent, such as one pasted with curly quotes."""
    key, source = find_key(name, config, environment) or ("", "")
    if odd := next((character for character in key.strip() if not " " <= character <= "~"), None):
        place = {"config": f"`providers.{name}.api_key`", STORED: keys_file()}.get(source, source)
        problem = f"has a character that no key has (U+{ord(odd):04X})"
        raise ConfigError(f"The key for {name} in {place} {problem}. Copy it again.")


def _base_url(name: str, preset: Preset, settings: ProviderSettings, environment: Mapping[str, str]) -> str:
    if settings.base_url:
        return settings.base_url
    if exported := environment.get(preset.url_variable or "", "").strip():
        try:
            return _completed(name, exported)
        except ValueError as error:
            raise ConfigError(f"{preset.url_variable} is wrong: {error}.") from None
    if preset.base_url:
        return preset.base_url
    variable = f", or set {preset.url_variable}" if preset.url_variable else ""
    raise ConfigError(f"{name} has no address. Set `base_url` under [providers.{name}] in {config_file()}{variable}.")


def _completed(name: str, exported: str) -> str:
    """Each vendor's own tools read its variable as less than a base URL."""
    if name == "ollama" and "://" not in exported:
        host = urlsplit(f"//{exported}")
        exported = f"http://{exported}{'' if host.port else ':11434'}".replace("//0.0.0.0", "//127.0.0.1")
    url = checked_url(exported).rstrip("/")
    ending = {"anthropic": "/v1", "ollama": "/v1", "azure": "/openai/v1"}.get(name, "")
    return url.removesuffix(ending) + ending


def _unknown(name: str, config: Config) -> str:
    names = provider_names(config)
    near = difflib.get_close_matches(name.lower().replace("gemini", "google"), names, 1, cutoff=0.7)
    hint = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(names)}."
    return f"There is no provider named {name!r}. {hint} Add others under [providers] in {config_file()}."
