"""The folder, agent and model: of a session, or of one that is yet to be made."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from starlette.responses import Response

from noircode.agent.errors import Invalid
from noircode.config.section import ConfigError
from noircode.protocol.messages import Json, ModelRef
from noircode.protocol.models import model_name, parse_model
from noircode.protocol.sessions import Session
from noircode.providers.offers import Offer
from noircode.server.routes.locations import describe_location, list_agents
from noircode.server.routes.models import list_models
from noircode.server.routes.sessions import list_sessions, select_agent, select_model
from noircode.server.routing import folder
from noircode.server.state import App
from noircode.server.web.outcome import Outcome
from noircode.server.web.render import render, url

if TYPE_CHECKING:
    from noircode.server.routes.web import Address

MAX_FOLDERS = 2000


class Choice(NamedTuple):
    directory: Path
    agent: str  # empty for the default
    model: ModelRef | None
    session: Session | None = None

    @property
    def address(self) -> Json:
        if self.session:
            return {"session": self.session["id"]}
        return {"directory": str(self.directory), "agent": self.agent, "model": self.model and model_name(self.model)}


class Option(NamedTuple):
    """For a session it is a call; for one yet to be made, a link."""

    label: str
    note: str
    chosen: bool
    target: str
    body: Json | None


async def find_choice(app: App, address: Address) -> Choice:
    if "session" in address:
        session = await app.sessions.get(address["session"])
        return Choice(Path(session["location"]["directory"]), session["agent"], session.get("model"), session)
    try:
        model = parse_model(address["model"]) if "model" in address else None
    except ValueError as error:
        raise Invalid(str(error)) from None
    directory = os.path.expanduser(address["directory"]) if "directory" in address else await _latest_folder(app)
    return Choice(folder(directory), address.get("agent", ""), model)


async def _latest_folder(app: App) -> str:
    recent = (s["location"]["directory"] for s in (await list_sessions(app, {"parentID": "null", "limit": 20})).data)
    return next(filter(os.path.isdir, recent), str(Path.home()))


async def _with_defaults(app: App, choice: Choice) -> tuple[Choice, Offer | None, list[str]]:
    """Also the model's description, and what is wrong with the settings."""
    providers, environment = app.coder.providers, app.coder.environments.at(choice.directory)
    try:
        place = await describe_location(app, choice.directory)
        choice = choice._replace(agent=choice.agent or place["agent"])
        config = (await app.coder.extensions.setup(choice.directory)).settings.config
        model = choice.model or await providers.default(config, environment)
        return choice._replace(model=model), await providers.describe(model, config, environment), place["warnings"]
    except ConfigError as error:
        return choice, None, [str(error)]


async def status(app: App, address: Address) -> Response:
    choice = await find_choice(app, address)
    settled, offer, warnings = await _with_defaults(app, choice)
    return await render("session", "status", choice=settled, address=choice.address, offer=offer, warnings=warnings)


def _option(choice: Choice, field: str, name: str, value: object, note: str, chosen: bool) -> Option:
    if choice.session:
        return Option(name, note, chosen, url("api", "session", choice.session["id"], field), {field: value})
    return Option(name, note, chosen, url(**{**choice.address, field: name}), None)


async def _choose(title: str, options: list[Option], search: str) -> Response:
    matching = [option for option in options if search.casefold() in option.label.casefold()]
    return await render("dialogs", "choose", title=title, options=matching or options)


async def agents(app: App, address: Address, search: str) -> Response:
    choice = await find_choice(app, address)
    current = (await _with_defaults(app, choice))[0].agent
    options = [
        _option(choice, "agent", agent["id"], agent["id"], agent["description"], agent["id"] == current)
        for agent in await list_agents(app, choice.directory)
        if agent["mode"] != "subagent"
    ]
    return await _choose("Agent", options, search)


async def models(app: App, address: Address, search: str) -> Response:
    """The current one first, with its reasoning efforts."""
    choice, options = await find_choice(app, address), list[Option]()
    current = (await _with_defaults(app, choice))[0].model
    for model in await list_models(app, choice.directory):
        ref: ModelRef = {"providerID": model["providerID"], "id": model["id"]}
        in_use = current is not None and (current["providerID"], current["id"]) == (ref["providerID"], ref["id"])
        refs: list[ModelRef] = [{**ref, "variant": effort["id"]} for effort in model["variants"] if in_use]
        note = "" if model["name"] == model["id"] else model["name"]
        place = 0 if in_use else len(options)
        options[place:place] = [_option(choice, "model", model_name(r), r, note, r == current) for r in (ref, *refs)]
    return await _choose("Model", options, search)


async def switch(app: App, choice: Choice, field: str, name: str) -> Outcome | None:
    """To the agent or model of just this name. None if there is no such one."""
    if field == "agent":
        names = [agent["id"] for agent in await list_agents(app, choice.directory) if agent["mode"] != "subagent"]
    else:
        names = [f"{model['providerID']}/{model['id']}" for model in await list_models(app, choice.directory)]
    if len(named := [full for full in names if name in (full, full.partition("/")[2] or full)]) != 1:
        return None
    if not choice.session:
        return {"go": url(**{**choice.address, field: named[0]})}
    if field == "agent":
        await select_agent(app, choice.session, {"agent": named[0]})
    else:
        await select_model(app, choice.session, {"model": parse_model(named[0])})
    return {"notice": f"Using {named[0]}."}


def _subfolders(directory: Path) -> list[Path]:
    with suppress(OSError), os.scandir(directory) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith(".") and os.path.isdir(entry)]
        return [directory / name for name in sorted(names, key=str.casefold)[:MAX_FOLDERS]]
    return []


async def folders(directory: Path) -> Response:
    return await render(
        "dialogs", "folders", directory=directory, inside=await asyncio.to_thread(_subfolders, directory)
    )
