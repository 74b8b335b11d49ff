"""Give a provider its key, or take it away."""

from typing import TYPE_CHECKING

from noircode.client.api import api_path
from noircode.client.errors import ApiError, ClientError
from noircode.tui.commands import command, on
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.widgets.cards import Card

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

_SOURCES = {"config": "key in the config", "stored": "key stored"}
_ANOTHER: Option[Json] = Option({"id": "another"}, "Another server", "local or remote, by its OpenAI-compatible URL")
_LOCAL = "No model of {name} answers. Start it with one loaded and /connect again; docs/providers.md has the addresses."


def connect_card(ui: Interface) -> Card | None:
    if ui.ready.is_set() and not ui.model:
        return Card("Connect a model", [[("Paste an API key, or use a local server.", "muted")]], "connect", "connect")
    return None


@on("opened")
def opened(ui: Interface, _: Json) -> None:
    if not (ui.model or isinstance(ui, Desk)):
        ui.notify("Type /connect to add an API key, or to use a local server.")


@command("connect", "Add a provider's key, or use a local server", argument="[PROVIDER]", aliases=("login",))
async def connect(ui: Interface, name: str) -> None:
    options = [*map(_option, await ui.api("GET", "/api/provider")), _ANOTHER]
    named = next((option.value for option in options if option.value["id"] == name.lower()), None)
    provider = named or await ui.pick("Connect", options, name)
    if provider is _ANOTHER.value:
        provider = await _add_server(ui)
    elif provider and not (provider["local"] or await _store_key(ui, provider)):
        return
    if not provider:
        return
    await ui.reload_place()
    if not (offered := [model for model in await ui.list_models() if model["providerID"] == provider["id"]]):
        raise ClientError(
            (_LOCAL if provider["local"] else "{name} lists no model. Name one with /model.").format(**provider)
        )
    if not ui.model or ui.model["providerID"] != provider["id"]:
        usual = [model["id"] for model in offered if model["id"] == provider["defaultModel"] or len(offered) == 1]
        await ui.send(f"/model {provider['id']}/{usual[0]}" if usual else f"/model {provider['id']}")
    if ui.model and provider["local"]:
        ui.notify(f"Using {ui.model['id']}.")


@command("disconnect", "Forget a stored key", aliases=("logout",))
async def disconnect(ui: Interface, _: str) -> None:
    if not (stored := [found for found in await ui.api("GET", "/api/provider") if found["keySource"] == "stored"]):
        raise ClientError("No key in use is a stored one. /connect shows where each comes from.")
    provider = await ui.pick("Disconnect", list(map(_option, stored)))
    if provider and await ui.confirm(f"Forget the key for {provider['name']}?", "Forget"):
        await ui.api("DELETE", api_path("provider", provider["id"], "key"))
        await ui.reload_place()
        ui.notify(f"Forgot the key for {provider['name']}.")


def _option(provider: Json) -> Option[Json]:
    source = provider["keySource"]
    note = _SOURCES.get(source, f"key in ${source}") if source else ""
    return Option(provider, provider["name"], "local, on this machine" if provider["local"] else "", note, "good")


async def _add_server(ui: Interface) -> Json | None:
    """Ask until it lists a model or the user backs out. Many need no key, so it is tried without one first."""
    url, about = "", "Such as http://127.0.0.1:8080/v1"
    while url := await ui.ask("The server's URL", url, about=about) or "":
        key = None
        while key != "":
            try:
                return dict(await ui.api("POST", "/api/provider", {"baseURL": url, "key": key}))
            except ApiError as error:
                about = str(error).replace("baseURL:", "It")
                wanted = error.tag == "ProviderKeyError"
            key = (wanted and await ui.ask("Its API key", about=about, secret=True)) or ""
    return None


async def _store_key(ui: Interface, provider: Json) -> bool:
    """Ask until a key works or the user backs out."""
    where = f"Create one at {provider['keysPage']}\n" if provider["keysPage"] else ""
    about = f"{where}It is checked, then stored where only you can read it."
    while key := await ui.ask(f"API key for {provider['name']}", about=about, secret=True):
        ui.notify("Checking the key…")
        try:
            stored = await ui.api("PUT", api_path("provider", provider["id"], "key"), {"key": key})
        except ApiError as error:
            about = f"{error}\n{where}".strip()
            continue
        ui.notify(f"Stored the key for {provider['name']}{'' if stored['checked'] else ', unchecked'}.")
        if (source := stored["provider"]["keySource"]) != "stored":
            ui.notify(
                f"The {_SOURCES.get(source, f'key in ${source}')} comes first. Remove that to use this one.", error=True
            )
        return True
    return False
