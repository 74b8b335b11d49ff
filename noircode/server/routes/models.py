"""The models that can be chosen, and the keys that unlock them."""

from itertools import count
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

from pydantic import AfterValidator, StringConstraints

from noircode.agent.environments import Environment
from noircode.agent.errors import Invalid, NotFound
from noircode.config.paths import config_file
from noircode.config.providers import ProviderSettings, checked_url
from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.providers.account import Account, find_account, find_key, key_variables, preset_of, provider_names
from noircode.providers.discovery import check_key, served_models
from noircode.providers.keys import store_key, stored_keys
from noircode.providers.offers import Offer
from noircode.providers.prices import Price, in_force
from noircode.runtime.model import ModelError
from noircode.server.errors import KeyWanted
from noircode.server.routing import Routes
from noircode.server.state import App
lazy from noircode.server.settings_file import table_in

routes = Routes()


def _checked_key(key: str) -> str:
    if not all("!" <= character <= "~" for character in key):
        raise Invalid("That is not a key: it has a space or a character that no key has. Copy it again.")
    return key


Key = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=16_384), AfterValidator(_checked_key)
]


class ModelLimit(TypedDict):
    context: int
    output: int


class ModelVariant(TypedDict):
    id: str


class CostTier(TypedDict):
    type: str
    size: int


class CacheCost(TypedDict):
    read: float
    write: float


class ModelCost(TypedDict):
    """USD per million tokens. With `tier`, for prompts above that size."""

    input: float
    output: float
    cache: CacheCost
    tier: NotRequired[CostTier]


class ModelCapabilities(TypedDict):
    tools: bool
    input: list[str]
    output: list[str]


class ModelInfo(TypedDict):
    id: str
    modelID: str
    providerID: str
    name: str
    limit: ModelLimit
    variants: list[ModelVariant]
    cost: list[ModelCost]
    capabilities: ModelCapabilities
    enabled: bool


class ProviderInfo(TypedDict):
    id: str
    name: str
    local: bool
    keySource: str | None
    keyVariables: list[str]
    keysPage: str | None
    defaultModel: str | None


class KeyBody(TypedDict):
    key: Key
    check: NotRequired[bool]


class ServerBody(TypedDict):
    baseURL: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(checked_url)]
    key: NotRequired[Key]


class StoredKey(TypedDict):
    provider: ProviderInfo
    checked: bool


async def _config_and_environment(app: App, location: Path) -> tuple[Config, Environment]:
    return (await app.coder.extensions.setup(location)).settings.config, app.coder.environments.at(location)


def _cost(price: Price) -> ModelCost:
    cache: CacheCost = {"read": price.cache_read, "write": price.cache_write}
    cost: ModelCost = {"input": price.input, "output": price.output, "cache": cache}
    if price.above:
        cost["tier"] = {"type": "context", "size": price.above}
    return cost


def _model(offer: Offer) -> ModelInfo:
    return {
        "id": offer.id,
        "modelID": offer.id,
        "providerID": offer.provider,
        "name": offer.name,
        "limit": {"context": offer.context, "output": offer.output},
        "variants": [{"id": effort} for effort in offer.efforts],
        "cost": [_cost(price) for price in in_force(offer.prices)],
        "capabilities": {"tools": True, "input": ["text", "image"] if offer.images else ["text"], "output": ["text"]},
        "enabled": True,
    }


def _provider(name: str, config: Config, environment: Environment) -> ProviderInfo:
    preset, found = preset_of(name), find_key(name, config, environment)
    return {
        "id": name,
        "name": preset.title,
        "local": preset.local,
        "keySource": found[1] if found else None,
        "keyVariables": list(key_variables(name, config)),
        "keysPage": preset.keys_page,
        "defaultModel": preset.model,
    }


@routes.get("/api/model")
async def list_models(app: App, location: Path) -> list[ModelInfo]:
    """Of every provider that is ready for use. `variants` are reasoning efforts; an empty `cost` is unknown."""
    return [_model(offer) for offer in await app.coder.providers.offers(*await _config_and_environment(app, location))]


@routes.get("/api/model/default")
async def default_model(app: App, location: Path) -> ModelInfo | None:
    """What a new session would use; null when no model is set up."""
    providers, (config, environment) = app.coder.providers, await _config_and_environment(app, location)
    try:
        return _model(await providers.describe(await providers.default(config, environment), config, environment))
    except ConfigError:
        return None


@routes.get("/api/provider")
async def list_providers(app: App, location: Path) -> list[ProviderInfo]:
    """`keySource` is `config`, `stored`, the name of a variable, or null. Keys are never sent."""
    config, environment = await _config_and_environment(app, location)
    return [_provider(name, config, environment) for name in provider_names(config)]


@routes.post("/api/provider")
async def add_provider(app: App, location: Path, body: ServerBody) -> ProviderInfo:
    """Add an OpenAI-compatible server to the user's settings, if it lists a model."""
    config, environment = await _config_and_environment(app, location)
    url, taken = body["baseURL"].rstrip("/"), {*provider_names(config), *stored_keys()}
    known = next((name for name, own in config.providers.items() if (own.base_url or "").rstrip("/") == url), None)
    name = known or next(name for number in count(1) if (name := f"custom{number if number > 1 else ''}") not in taken)
    if not known:
        config = config.model_copy(update={"providers": {name: ProviderSettings.model_validate({"base_url": url})}})
    await _require_models(find_account(name, config, environment, body.get("key")))
    if not known:
        with table_in(config_file(), "providers") as providers:
            providers[name] = {"base_url": url}
    if "key" in body:
        store_key(name, body["key"])
    return _provider(name, config, environment)


async def _require_models(account: Account) -> None:
    try:
        await check_key(account)
    except ModelError as error:
        if error.kind == "auth":
            raise KeyWanted("The server refused that key." if account.key else "The server wants a key.") from None
        raise Invalid(str(error)) from None
    if not await served_models(account):
        raise Invalid("No model is listed there. Check that one is loaded, and that the URL ends as in /v1.")


@routes.put("/api/provider/{providerID}/key")
async def log_in(app: App, location: Path, providerID: str, body: KeyBody) -> StoredKey:
    """Try the key, unless `check` is false, and store it. A refused key is a 400, and the old one stays."""
    config, environment = await _config_and_environment(app, location)
    account = find_account(providerID, config, environment, body["key"])
    try:
        checked = body.get("check", True) and await check_key(account)
    except ModelError as error:
        raise Invalid(f"The key was not stored. {error}") from None
    store_key(providerID, body["key"])
    return {"provider": _provider(providerID, config, environment), "checked": checked}


@routes.delete("/api/provider/{providerID}/key")
async def log_out(app: App, location: Path, providerID: str) -> ProviderInfo:
    """Forget the stored key. `keySource` in the reply says whether another one remains."""
    config, environment = await _config_and_environment(app, location)
    if providerID not in stored_keys():
        raise NotFound(f"No key is stored for {providerID!r}. `noircode auth list` shows where each key comes from.")
    store_key(providerID, None)
    return _provider(providerID, config, environment)
