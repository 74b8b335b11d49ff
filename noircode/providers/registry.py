"""Turn the name of a model into a model."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from noircode.config.paths import config_file
from noircode.config.providers import ModelSettings
from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.protocol.messages import ModelRef
from noircode.protocol.models import parse_model
from noircode.providers.account import Account, check_key_characters, find_account, provider_names, settings_of
from noircode.providers.catalogue import Catalogue
from noircode.providers.discovery import listed_name, loaded_context, served_models
from noircode.providers.families import NOT_FOR_CODING
from noircode.providers.keys import stored_keys
from noircode.providers.network import SHORTEST_KEY, is_nearby, secret_headers
from noircode.providers.offers import Offer, make_offer
from noircode.providers.presets import KEY_VARIABLES
from noircode.runtime.model import Model, ModelError

if TYPE_CHECKING:
    from noircode.providers.adapter import Adapter

logger = logging.getLogger(__name__)
Factory = Callable[[ModelRef], Model]

RECHECK_SECONDS = 30  # a local server may have been restarted with another context size
HOSTED_SECONDS = 3_600
NO_MODEL = """No model is set up. Do one of these:
  - Run `noircode auth login` and paste an API key.
  - Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY.
  - Start Ollama, LM Studio, llama.cpp or vLLM on its usual port.
  - Name any OpenAI-compatible server in {path}:
      model = "local/NAME"
      [providers.local]
      base_url = "http://127.0.0.1:8080/v1"
"""


class Providers:
    def __init__(self) -> None:
        self._catalogue = Catalogue()
        self._factories: dict[str, Factory] = {}
        self._plugin_models: dict[tuple[str, str, str | None], Model] = {}
        self._replaced: list[Model] = []  # by a reloaded plugin; a step may still be using one
        self._adapters: dict[tuple[Account, Offer, str | None, str], Adapter] = {}
        self._hosted_lists: dict[Account, tuple[float, dict[str, int | None]]] = {}
        self._contexts: dict[tuple[Account, str], tuple[float, int | None]] = {}

    def register(self, name: str, factory: Factory) -> None:
        """`factory` is called once for each model of this provider that is used."""
        if self._factories.get(name) != factory:
            self._replaced += [self._plugin_models.pop(key) for key in list(self._plugin_models) if key[0] == name]
        self._factories[name] = factory

    async def default(self, config: Config, environment: Mapping[str, str]) -> ModelRef:
        if config.model:
            try:
                return parse_model(config.model)
            except ValueError as error:
                raise ConfigError(f"The setting `model` is wrong. {error}") from None
        # The user's own providers never give way to a vendor whose key happens to be exported.
        chosen = [name for name, settings in config.providers.items() if settings.models or settings.base_url]
        for name in chosen:
            for id in config.providers[name].models:
                return {"providerID": name, "id": id}
        accounts = [find_account(name, config, environment) for name in chosen if name not in self._factories]
        accounts = accounts or self._accounts(config, environment)
        for account in accounts:
            if account.preset.model:
                return {"providerID": account.name, "id": account.preset.model}
        asked = [account for account in accounts if not account.preset.catalogue]
        for account, served in zip(asked, await asyncio.gather(*map(served_models, asked)), strict=True):
            for id in served:
                return {"providerID": account.name, "id": id}
        for name in (*chosen, *config.providers, *(account.name for account in accounts if account.key)):
            if name not in self._factories:
                find_account(name, config, environment)  # says what it lacks
                check_key_characters(name, config, environment)
            advice = f'Check that it is running, or set `model = "{name}/NAME"` in {config_file()}.'
            raise ConfigError(f"No model is chosen, and {name} lists none. {advice}")
        raise ConfigError(NO_MODEL.format(path=config_file()).rstrip())

    async def model(self, ref: ModelRef, config: Config, environment: Mapping[str, str]) -> Model:
        name, id = ref["providerID"], ref["id"]
        if factory := self._factories.get(name):
            if (choice := (name, id, ref.get("variant"))) not in self._plugin_models:
                self._plugin_models[choice] = _plugin_model(factory, ref)
            return self._plugin_models[choice]
        account, settings = find_account(name, config, environment), _model_settings(name, id, config)
        offer = await self._describe(account, id, settings)
        effort = ref.get("variant") or settings.effort
        if effort == "default":
            effort = None
        if (key := (account, offer, effort, repr(settings.body))) not in self._adapters:
            check_key_characters(name, config, environment)
            self._adapters[key] = account.adapter(
                id,
                context=offer.context,
                output=offer.output,
                images=offer.images,
                prices=offer.prices,
                effort=effort,
                body=settings.body,
            )
        return self._adapters[key]

    async def describe(self, ref: ModelRef, config: Config, environment: Mapping[str, str]) -> Offer:
        name, id = ref["providerID"], ref["id"]
        if name in self._factories:
            info = (await self.model(ref, config, environment)).info
            return Offer(name, id, id, info.context, info.output, (), True, ())
        account, settings = find_account(name, config, environment), _model_settings(name, id, config)
        return await self._describe(account, id, settings, load=False)

    async def offers(self, config: Config, environment: Mapping[str, str]) -> list[Offer]:
        """The models of every provider that is ready for use."""
        lists = [
            self._offers(account, config, _offline(environment)) for account in self._accounts(config, environment)
        ]
        offers = [offer for offers in await asyncio.gather(*lists) for offer in offers]
        for name in self._factories:
            for id in settings_of(name, config).models:
                offers.append(await self.describe({"providerID": name, "id": id}, config, environment))
        return offers

    def secrets(self, config: Config, environment: Mapping[str, str]) -> dict[str, str]:
        found: dict[str, str] = {}
        with suppress(ConfigError):  # reported when a key is needed
            found |= {f"{name} key": key for name, key in stored_keys().items()}
        for name, settings in config.providers.items():
            found[f"providers.{name}.api_key"] = settings.api_key or ""
            for header, value in secret_headers(settings.headers).items():
                found[f"providers.{name}.headers.{header}"] = value
        variables = (*KEY_VARIABLES, *(s.api_key_env for s in config.providers.values() if s.api_key_env))
        found |= {variable: environment.get(variable, "") for variable in variables}
        return {label: key for label, value in found.items() if len(key := value.strip()) >= SHORTEST_KEY}

    async def close(self) -> None:
        models = [*self._adapters.values(), *self._plugin_models.values(), *self._replaced]
        self._adapters, self._plugin_models, self._replaced = {}, {}, []
        for model in models:
            if close := getattr(model, "close", None):
                await close()

    def _accounts(self, config: Config, environment: Mapping[str, str]) -> list[Account]:
        """Those that may be called: not the local servers that nobody asked for, when offline."""
        accounts = []
        for name in provider_names(config):
            if name not in self._factories:
                with suppress(ConfigError):
                    accounts.append(find_account(name, config, environment))
        offline = _offline(environment)
        return [a for a in accounts if not (offline and a.preset.local and a.name not in config.providers)]

    async def _offers(self, account: Account, config: Config, offline: bool) -> list[Offer]:
        preset, served, entries = account.preset, {}, []
        if not preset.catalogue:
            served = await served_models(account)
        elif preset.model:  # not Azure, whose models are named by whoever deploys them
            # The vendor's own list comes first, since the catalogue keeps retired models.
            served = {} if offline else await self._hosted_models(account)
            entries = [] if served else await self._catalogue.entries(preset.catalogue)
        known = {entry.id: entry for entry in entries}
        ids = list(dict.fromkeys((*settings_of(account.name, config).models, *served, *known)))
        if (source := _catalogue_name(account)) and (missing := [id for id in ids if id not in known]):
            known |= {entry.id: entry for entry in await self._catalogue.entries(source, missing)}
        return [
            make_offer(
                account,
                id,
                _model_settings(account.name, id, config),
                known.get(id),
                served.get(listed_name(id, served)),
            )
            for id in ids
        ]

    async def _hosted_models(self, account: Account) -> dict[str, int | None]:
        expires, served = self._hosted_lists.get(account, (0, {}))
        if time.monotonic() >= expires:
            listed = await served_models(account)
            served = {id: listed[id] for id in sorted(listed) if not NOT_FOR_CODING.search(id)}
            self._hosted_lists[account] = time.monotonic() + (HOSTED_SECONDS if served else RECHECK_SECONDS), served
        return served

    async def _describe(self, account: Account, id: str, settings: ModelSettings, load: bool = True) -> Offer:
        entry = served = None
        if (source := _catalogue_name(account)) and not (settings.context and settings.cost):
            entry = await self._catalogue.find(source, id)
        if not (settings.context or (entry and entry.context)):
            if load:
                served = await self._context(account, id)
            else:
                sizes = await served_models(account)
                served = sizes.get(listed_name(id, sizes))
        return make_offer(account, id, settings, entry, served)

    async def _context(self, account: Account, id: str) -> int | None:
        expires, size = self._contexts.get((account, id), (0, None))
        if time.monotonic() >= expires:
            size = await loaded_context(account, id) or size
            lasts = RECHECK_SECONDS if is_nearby(account.base_url) else HOSTED_SECONDS
            self._contexts[account, id] = time.monotonic() + lasts, size
        return size


def _plugin_model(factory: Factory, ref: ModelRef) -> Model:
    whose = f"The plugin that provides {ref['providerID']}"
    try:
        model = factory(ref)
    except ModelError:
        raise
    except (Exception, SystemExit) as error:
        logger.exception("%s failed", whose)
        raise ConfigError(f"{whose} could not make {ref['id']}: {type(error).__name__}: {error}") from None
    if not (hasattr(model, "info") and hasattr(model, "stream")):
        raise ConfigError(f"{whose} must return an object with `info = ModelInfo(ref)` and `stream(request)`.")
    return model


def _offline(environment: Mapping[str, str]) -> bool:
    return any(variables.get("NOIRCODE_OFFLINE", "") not in ("", "0") for variables in (environment, os.environ))


def _model_settings(provider: str, id: str, config: Config) -> ModelSettings:
    return settings_of(provider, config).models.get(id) or ModelSettings.model_construct()


def _catalogue_name(account: Account) -> str | None:
    return account.preset.catalogue or (None if is_nearby(account.base_url) else account.base_url)
