"""Choose the model and the agent."""

from contextlib import suppress
from typing import TYPE_CHECKING
lazy from difflib import get_close_matches

from noircode.client.errors import ClientError
from noircode.client.figures import tokens
from noircode.client.sessions import Choice, selections
from noircode.protocol.models import model_name, parse_model
from noircode.tui.commands import command, on
from noircode.tui.interface import Interface
from noircode.tui.options import Option, narrow

if TYPE_CHECKING:
    from noircode.protocol.messages import Json, ModelRef


@command("model", "Choose the model", keys=("ctrl+l",), argument="[NAME]", aliases=("models",))
async def model(ui: Interface, name: str) -> None:
    listed: list[Json] = []

    async def search(query: str) -> list[Option[Json]]:
        """The list is asked for once the picker shows, since providers can be slow to answer."""
        listed[:] = listed or await ui.list_models()
        if not listed:
            raise ClientError("No provider is set up. Add a key with /connect, or start a local server.")
        return narrow((_option(info, info is ui.model_info) for info in listed), query)

    if "/" in name:
        await _use_model(ui, ref := selections(Choice(model=name))["model"])
        return await _warn_if_unlisted(ui, ref)
    if chosen := await ui.pick("Model", search, name):
        await _use_model(ui, {"providerID": chosen["providerID"], "id": chosen["id"]})
    return None


@command("effort", "Choose how hard the model thinks")
async def effort(ui: Interface, _: str) -> None:
    if not ui.model_info:
        await ui.list_models()
    current, efforts = ui.model, [variant["id"] for variant in ui.model_info.get("variants", [])]
    if not (current and efforts):
        raise ClientError("No levels of effort are known for this model. `/model PROVIDER/MODEL#EFFORT` sets any.")
    options = [Option(name, name or "default", current=name == current.get("variant", "")) for name in ("", *efforts)]
    if (chosen := await ui.pick("Effort", options)) is not None:
        await _use_model(ui, parse_model(f"{current['providerID']}/{current['id']}#{chosen}"))


@command("agent", "Choose the agent", argument="[NAME]", aliases=("agents",))
async def agent(ui: Interface, name: str) -> None:
    options = [Option(a["id"], a["id"], a["description"], current=a["id"] == ui.agent) for a in await _agents(ui)]
    named = any(option.value == name for option in options)
    if chosen := name if named else await ui.pick("Agent", options, name):
        await _use_agent(ui, chosen)


@command("next-agent", "Switch to the next agent", keys=("shift+tab",), listed=False)
async def next_agent(ui: Interface, _: str) -> None:
    names = [agent["id"] for agent in await _agents(ui)]
    await _use_agent(ui, names[(names.index(ui.agent) + 1) % len(names) if ui.agent in names else 0])


@on("opened", "session.model.selected")
async def learn_about_model(ui: Interface, _: Json) -> None:
    if ui.model and not ui.model_info:
        with suppress(ClientError):  # The status line does without.
            await ui.list_models()


@on("session.execution.started")
async def notice_repair(ui: Interface, _: Json) -> None:
    """The settings may have been mended since the interface opened."""
    if not ui.place.model:
        await ui.reload_place()


def _option(info: Json, current: bool) -> Option[Json]:
    price = "".join(f"${cost['input']:g} / ${cost['output']:g} · " for cost in info["cost"][:1])
    detail = info["providerID"] + (f"/{info['id']}" if info["id"] != info["name"] else "")
    return Option(info, info["name"], detail, price + tokens(info["limit"]["context"]), current=current)


async def _agents(ui: Interface) -> list[Json]:
    return [agent for agent in await ui.api("GET", "/api/agent") if agent["mode"] != "subagent"]


async def _use_model(ui: Interface, ref: ModelRef) -> None:
    if ui.conversation.id:
        await ui.conversation.call("POST", "model", body={"model": ref})
    ui.conversation.choice = ui.conversation.choice._replace(model=model_name(ref))
    ui.attempt(learn_about_model, ui, {})


async def _warn_if_unlisted(ui: Interface, ref: ModelRef) -> None:
    """It is used all the same, since gateways serve models that they do not list."""
    provider, id = ref["providerID"], ref["id"]
    listed = [model["id"] for model in await ui.list_models() if model["providerID"] == provider]
    if listed and id not in listed and f"{id}:latest" not in listed:
        nearest = get_close_matches(id, listed, 1, cutoff=0)[0]
        ui.notify(f"{provider} does not list {id}. Did you mean {provider}/{nearest}?", error=True)


async def _use_agent(ui: Interface, name: str) -> None:
    if ui.conversation.id:
        await ui.conversation.call("POST", "agent", body={"agent": name})
    ui.conversation.choice = ui.conversation.choice._replace(agent=name)
