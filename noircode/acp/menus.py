"""What an editor offers in a folder: agents as modes, models, efforts and commands."""

from contextlib import suppress
from typing import NamedTuple

from acp import schema

from noircode.client.api import Client
from noircode.client.errors import ApiError
from noircode.client.place import describe_place
from noircode.protocol.messages import Json, ModelRef

DEFAULT_EFFORT = "default"
COMPACT = {"name": "compact", "description": "Summarise the conversation to make room", "hint": "what to keep"}
Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


def _full_name(model: Json | ModelRef) -> str:
    return f"{model['providerID']}/{model['id']}"


class Menus(NamedTuple):
    agent: str  # the default one
    model: ModelRef | None  # likewise
    agents: list[Json]
    models: dict[str, Json]
    commands: dict[str, Json]
    warnings: tuple[str, ...]

    def modes(self, agent: str) -> schema.SessionModeState:
        modes = [schema.SessionMode(id=a["id"], name=a["name"], description=a["description"]) for a in self.agents]
        return schema.SessionModeState(current_mode_id=agent, available_modes=modes)

    def choices(self, model: ModelRef | None) -> dict[str, list[str]]:
        """The values of each option."""
        choices = {"mode": [agent["id"] for agent in self.agents]}
        if model:
            choices["model"] = list(self.models)
            if efforts := [variant["id"] for variant in self.models.get(_full_name(model), {}).get("variants", [])]:
                choices["effort"] = [DEFAULT_EFFORT, *efforts]
        return choices

    def options(self, agent: str, model: ModelRef | None) -> list[Option]:
        current = {"mode": agent}
        if model:
            current |= {"model": _full_name(model), "effort": model.get("variant", DEFAULT_EFFORT)}
        return [_select(id, current[id], values) for id, values in self.choices(model).items()]

    def window(self, model: ModelRef | None) -> int | None:
        """How many tokens the model holds."""
        known = self.models.get(_full_name(model)) if model else None
        return known["limit"]["context"] if known else None

    def command_list(self) -> schema.AvailableCommandsUpdate:
        commands = [
            schema.AvailableCommand(
                name=command["name"],
                description=command["description"],
                input=schema.AvailableCommandInput(
                    schema.UnstructuredCommandInput(hint=command["hint"] or "arguments")
                ),
            )
            for command in self.commands.values()
        ]
        return schema.AvailableCommandsUpdate(available_commands=commands)


def _select(id: str, current: str, values: list[str]) -> Option:
    options = [schema.SessionConfigSelectOption(value=value, name=value) for value in dict.fromkeys([*values, current])]
    category = "thought_level" if id == "effort" else id
    return schema.SessionConfigOptionSelect(
        id=id, name=id.capitalize(), category=category, current_value=current, options=options
    )


def load_menus(client: Client) -> Menus:
    """Fails on a missing folder or broken settings. With no model, the first prompt says how to set one up."""
    agents = [agent for agent in client.get("/api/agent", client.location) if agent["mode"] != "subagent"]
    commands = {command["name"]: command for command in [*client.get("/api/command", client.location), COMPACT]}
    place = describe_place(client)
    models = [place.model] if place.model else []
    with suppress(ApiError):
        models += client.get("/api/model", client.location)
    default: ModelRef | None = (
        {"providerID": place.model["providerID"], "id": place.model["id"]} if place.model else None
    )
    return Menus(place.agent, default, agents, {_full_name(m): m for m in models}, commands, place.warnings)
