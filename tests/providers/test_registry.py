"""Finding keys, servers, limits and prices."""

import json
import random
import subprocess
import sys
import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.protocol.models import model_name, parse_model
from noircode.protocol.summary import count_tokens
from noircode.providers import registry
from noircode.providers.account import find_account
from noircode.providers.catalogue import Catalogue
from noircode.providers.keys import keys_file, store_key
from noircode.providers.presets import PRESETS
from noircode.providers.prices import Price, cost_of
from tests.providers.loopback import Loopback, as_json
from tests.providers.talk import Talk
from tests.providers.vendors import KEY, Chat, Messages

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("home")]


def settings(text=""):
    return Config.model_validate(tomllib.loads(text))


def listing(*ids, **fields):
    return {"data": [{"id": id, "object": "model", **fields} for id in ids]}


@pytest.fixture
async def providers():
    providers = registry.Providers()
    yield providers
    await providers.close()


@pytest.fixture
def local(serve, monkeypatch):
    """Turns discovery on, with a fake in place of each usual port. Each serves its `pages`."""

    def fake(name):
        server = serve(Loopback(lambda r: as_json(server.pages.get(r.path), 200 if r.path in server.pages else 404)))
        server.pages = {}
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], base_url=server.url))
        return server

    fakes = {name: fake(name) for name, preset in PRESETS.items() if preset.local}
    monkeypatch.delenv("NOIRCODE_OFFLINE")
    return fakes


async def first_run(providers, config=None, **environment):
    config = config or settings()
    model = await providers.model(await providers.default(config, environment), config, environment)
    return model_name(model.info.ref), model.info.context


async def test_with_nothing_set_up_the_error_says_how(providers, local):
    local["vllm"].pages["/v1/models"] = {"data": [{"id": "some web app's own model"}]}
    with pytest.raises(ConfigError, match=r"(?s)noircode auth login.*ANTHROPIC_API_KEY.*noircode.toml"):
        await first_run(providers, OPENAI_API_KEY=" ")


async def test_offline_nothing_is_probed(providers, local):
    with pytest.raises(ConfigError):
        await first_run(providers, NOIRCODE_OFFLINE="1")
    assert await providers.offers(settings(), {"NOIRCODE_OFFLINE": "1"}) == []
    assert not any(server.requests for server in local.values())


@pytest.mark.parametrize(
    ("name", "pages"),
    [
        ("llamacpp", {"/v1/models": listing("m", meta={"n_ctx": 9000, "n_ctx_train": 99_000})}),
        ("vllm", {"/v1/models": listing("an-embedder", "m", max_model_len=9000)}),
        (
            "lmstudio",
            {
                "/v1/models": listing("unloaded", "m"),
                "/api/v0/models": listing("m", state="loaded", loaded_context_length=9000, max_context_length=99_000),
            },
        ),
        ("ollama", {"/v1/models": listing("x", "m"), "/api/ps": {"models": [{"name": "m", "context_length": 9000}]}}),
    ],
)
async def test_a_local_server_is_found_with_the_context_it_loaded(providers, local, name, pages):
    local[name].pages = pages
    assert await first_run(providers) == (f"{name}/m", 9000)
    assert (await providers.offers(settings(), {}))[0].prices == (Price(0, 0, 0, 0),)


async def test_ollama_is_made_to_load_a_model_so_that_its_context_is_known(providers, local):
    ollama = local["ollama"]
    ollama.pages = {"/v1/models": listing("m:latest"), "/api/ps": {"models": []}, "/api/generate": {}}
    answer = ollama.answer

    def load(request):
        if request.path == "/api/generate":
            ollama.pages["/api/ps"] = {"models": [{"name": request.body["model"], "context_length": 4096}]}
        return answer(request)

    ollama.answer = load
    await providers.offers(settings(), {})
    assert not ollama.pages["/api/ps"]["models"]
    assert await first_run(providers, settings('model = "ollama/m"')) == ("ollama/m", 4096)


async def test_a_server_is_asked_again_only_after_a_while(providers, local, monkeypatch):
    server, config = local["llamacpp"], settings('model = "llamacpp/any-name"')
    monkeypatch.setattr(registry, "RECHECK_SECONDS", 0)
    for size in (9000, 18_000):
        server.pages["/v1/models"] = listing("m", meta={"n_ctx": size})
        assert await first_run(providers, config) == ("llamacpp/any-name", size)
    monkeypatch.setattr(registry, "RECHECK_SECONDS", 3600)
    models = [await providers.model(parse_model(config.model), config, {}) for _ in range(5)]
    assert len(set(models)) == 1 and len(server.requests) == 3
    assert (await providers.describe(parse_model(config.model), config, {})).context == 18_000


async def test_a_key_in_the_environment_is_enough(providers, serve):
    vendor = serve(Messages())
    environment = {"ANTHROPIC_API_KEY": f"{KEY}\r\n", "ANTHROPIC_BASE_URL": vendor.origin, "GROQ_API_KEY": "gsk"}
    model = await providers.model(await providers.default(settings(), environment), settings(), environment)
    assert (model_name(model.info.ref), model.info.context) == ("anthropic/claude-sonnet-5-6", 1_000_000)
    assert (await Talk().step(model))["cost"] > 0
    assert [request.path for request in vendor.requests] == ["/v1/messages"]


async def test_a_vendor_that_lists_its_models_is_believed_over_the_catalogue(providers, local, serve):
    vendor = serve(Loopback(lambda _: as_json(listing("claude-haiku-5-5", "claude-new", "tts", max_input_tokens=9000))))
    environment = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": vendor.origin}
    for _ in range(2):
        offers = [(o.id, o.context, bool(o.prices)) for o in await providers.offers(settings(), environment)]
        assert offers == [("claude-haiku-5-5", 1_000_000, True), ("claude-new", 9000, False)]
    assert len(vendor.requests) == 1
    assert len(await providers.offers(settings(), environment | {"NOIRCODE_OFFLINE": "1"})) > 5


async def test_a_login_outranks_a_key_that_happens_to_be_exported(providers):
    store_key("groq", "stored")
    assert (await providers.default(settings(), {"ANTHROPIC_API_KEY": KEY}))["providerID"] == "groq"
    environment = {"GROQ_API_KEY": "exported", "MINE": "named"}
    for table, key in (("", "stored"), ('api_key_env = "MINE"', "named"), ('api_key = "written"', "written")):
        assert find_account("groq", settings(f"[providers.groq]\n{table}"), environment).key == key


async def test_each_client_uses_its_own_key(providers, serve):
    vendor = serve(Chat())
    config = settings(f'[providers.p]\nbase_url = "{vendor.url}"\napi_key_env = "K"\nmodels.m.context = 9000')
    vendor.key_of = lambda request: KEY
    for key in ("one", "two", "one"):
        await Talk().step(await providers.model(parse_model("p/m"), config, {"K": key}))
        assert vendor.requests[-1].headers["authorization"] == f"Bearer {key}"


async def test_overrides(providers, serve):
    vendor = serve(Chat())
    config = settings(f"""
        [providers.p]
        base_url = "{vendor.url}?version=2"
        headers = {{ Authorization = "Bearer {KEY}" }}
        [providers.p.models.m]
        context = 9000
        output = 700
        effort = "low"
        cost = {{ input = 1, output = 2 }}
        body = {{ temperature = 0, stream_options = {{ more = true }} }}""")
    vendor.path += "?version=2"
    assert await first_run(providers, config) == ("p/m#low", 9000)
    step = await Talk().step(await providers.model(parse_model("p/m#high"), config, {}))
    body = vendor.requests[0].body
    assert (body["max_tokens"], body["reasoning_effort"], body["temperature"]) == (700, "high", 0)
    assert body["stream_options"] == {"include_usage": True, "more": True}
    assert step["cost"] == pytest.approx(560e-6)


@pytest.mark.parametrize(
    ("name", "variable", "value", "url"),
    [
        ("ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama", "OLLAMA_HOST", "box:99", "http://box:99/v1"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "https://r.example/", "https://r.example/openai/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://g.example/v1/", "https://g.example/v1"),
    ],
)
def test_the_vendors_own_variables_move_the_address(name, variable, value, url):
    assert find_account(name, settings(), {variable: value}, KEY).base_url == url


@pytest.mark.parametrize(
    ("config", "environment", "advice"),
    [
        ('model = "antropic/x"', {}, "Did you mean anthropic"),
        ('model = "sonnet"', {}, "provider/model"),
        ('model = "openai/x"', {}, "noircode auth login openai`, or set OPENAI_API_KEY"),
        ('model = "openai/x"', {"OPENAI_BASE_URL": "nonsense"}, "OPENAI_BASE_URL is wrong"),
        ('model = "azure/x"', {"AZURE_OPENAI_API_KEY": KEY}, "AZURE_OPENAI_ENDPOINT"),
        ("", {"OPENAI_API_KEY": f"“{KEY}”"}, "key for openai in OPENAI_API_KEY has a character.*U.201C"),
        ('[providers.openai]\napi_key = "sk-a\u200bb"', {}, "in `providers.openai.api_key` has a character"),
        ("[providers.p]", {}, "base_url"),
        ('[providers.p]\napi = "anthropic"\napi_key = "for-a-gateway"', {}, "base_url"),
        ('[providers.p]\nbase_url = "https://p.example"\napi_key_env = "MINE"', {}, "set MINE"),
        ('[providers.p]\nbase_url = "https://p.example"\napi_key_env = "MINE"', {"GROQ_API_KEY": KEY}, "set MINE"),
    ],
)
async def test_what_is_missing_is_named(providers, config, environment, advice):
    with pytest.raises(ConfigError, match=advice):
        await first_run(providers, settings(config), **environment)


async def test_a_server_of_your_own_that_is_down_is_not_replaced_by_a_vendor(providers, local):
    config = settings(f'[providers.mine]\nbase_url = "{local["vllm"].url}"')
    with pytest.raises(ConfigError, match="mine lists none"):
        await first_run(providers, config, GROQ_API_KEY=KEY)


async def test_a_damaged_file_of_keys_is_named_and_left_alone(providers):
    store_key("groq", KEY)
    keys_file().write_text("{")
    with pytest.raises(ConfigError, match=r"auth\.json"):
        await first_run(providers)
    with pytest.raises(ConfigError):
        store_key("xai", KEY)
    assert keys_file().read_text() == "{"


def test_every_key_is_a_secret_but_a_placeholder_is_not():
    store_key("groq", "stored-key")
    config = settings("""
        providers.a = { api_key = "written-key", api_key_env = "MINE" }
        providers.b = { api_key = "none", headers = { X-Auth = "Bearer header-key", X-Team = "team-of-ours" } }""")
    found = registry.Providers().secrets(
        config, {"MINE": "named-key", "XAI_API_KEY": "exported-key", "PATH": "/usr/bin"}
    )
    assert set(found.values()) == {"stored-key", "written-key", "header-key", "named-key", "exported-key"}
    assert {"MINE", "XAI_API_KEY"} <= set(found)


async def test_a_plugin_can_add_a_provider(providers, serve, connect):
    vendor = serve(Chat())
    providers.register("mine", lambda ref: connect(vendor, provider="mine", model=ref["id"], context=9000))
    config = settings("[providers.mine.models.m]")
    assert await first_run(providers, config) == ("mine/m", 9000)
    assert [(offer.id, offer.context) for offer in await providers.offers(config, {})] == [("m", 9000)]
    providers.register("mine", lambda ref: connect(vendor, provider="mine", model=ref["id"], context=100))
    assert await first_run(providers, config) == ("mine/m", 100)


def test_costs_agree_with_the_catalogue_and_every_default_model_is_in_it():
    from genai_prices import Usage, calc_price

    from noircode.providers.catalogue_reader import entries

    chance = random.Random(3)
    for preset in (preset for preset in PRESETS.values() if preset.model):
        listed = {id: prices for id, _, _, prices in entries(preset.catalogue, None) if prices}
        assert preset.model in listed
        for id in chance.choices(list(listed), k=60):
            fresh, read, write, output = (chance.randrange(150_000) for _ in range(4))
            usage = Usage(
                input_tokens=fresh + read + write,
                cache_read_tokens=read,
                cache_write_tokens=write,
                output_tokens=output,
            )
            moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=chance.uniform(0, 500))
            theirs = calc_price(usage, id, provider_id=preset.catalogue, genai_request_timestamp=moment).total_price
            ours = cost_of(count_tokens(fresh, output, 0, read, write), listed[id], moment.timestamp())
            assert ours == pytest.approx(float(theirs)), id


async def test_the_catalogue_knows_aliases_and_addresses_and_is_read_once(monkeypatch):
    questions = [("anthropic", "claude-haiku-4-5-20251001"), ("https://api.deepseek.com/v1", "no-such-model")]
    alias, unknown = [await Catalogue().find(*question) for question in questions]
    assert (alias.context, unknown) == (200_000, None)
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert [await Catalogue().find(*question) for question in questions] == [alias, None]


def test_a_priced_step_on_loopback_loads_nothing_heavy(serve):
    script = """
import asyncio, json, sys
from noircode.providers.registry import Config, Providers
from noircode.runtime.model import ModelRequest, UserTurn

async def main():
    providers, config, environment = Providers(), Config(), json.loads(sys.argv[1])
    model = await providers.model(await providers.default(config, environment), config, environment)
    parts = [part async for part in model.stream(ModelRequest("", [UserTurn([])]))]
    await providers.close()
    print(parts[-1].cost > 0, {"genai_prices", "rich", "click", "httpcore", "certifi"} & set(sys.modules))

asyncio.run(main())"""
    environment = json.dumps({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": serve(Messages()).url})
    assert subprocess.check_output([sys.executable, "-c", script, environment], text=True) == "True set()\n"
