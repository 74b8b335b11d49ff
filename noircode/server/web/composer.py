"""What is typed into the composer: a prompt, a built-in command, or one of the user's own."""

from typing import TYPE_CHECKING, NamedTuple

from starlette.responses import Response

from noircode.agent.errors import Invalid
from noircode.client.mentions import mentioned_files
from noircode.protocol.sessions import Session
from noircode.server.routes import extensions, prompts, sessions
from noircode.server.routing import validated
from noircode.server.state import App
from noircode.server.web.choices import Choice, find_choice, switch
from noircode.server.web.outcome import Outcome
from noircode.server.web.render import render, url

if TYPE_CHECKING:
    from noircode.server.routes.web import Address, SendBody

_AS_TEXT = "To send this as text, begin with a space."


class Command(NamedTuple):
    summary: str
    hint: str = ""
    custom: str = ""  # the server's name for it, if it is a skill or one of the user's own


BUILT_IN = {
    "undo": Command("Take back the last prompt and its changes"),
    "redo": Command("Bring back what was undone"),
    "diff": Command("Show what the session changed"),
    "compact": Command("Summarise the conversation to free context", "[FOCUS]"),
    "interrupt": Command("Stop the turn"),
    "model": Command("Choose the model", "[NAME]"),
    "agent": Command("Choose the agent", "[NAME]"),
    "new": Command("Start a new session"),
    "fork": Command("Go on in a copy of this session"),
    "rename": Command("Rename this session", "[TITLE]"),
    "help": Command("List the commands"),
}
ALIASES = {"changes": "diff", "stop": "interrupt", "models": "model", "agents": "agent", "clear": "new", "": "help"}


async def _commands(app: App, choice: Choice) -> dict[str, Command]:
    """One with a built-in's name is offered as `skill:name` or the like, as in the terminal."""
    commands = dict(BUILT_IN)
    for own in await extensions.list_commands(app, choice.directory):
        name = own["name"].lower()
        offered = f"{own['source']}:{name}" if name in BUILT_IN or name in ALIASES else name
        commands[offered] = Command(own["description"], own["hint"], own["name"])
    return commands


async def completions(app: App, address: Address, typed: str) -> Response:
    commands = await _commands(app, await find_choice(app, address)) if typed else {}
    matching = {name: command for name, command in commands.items() if f"/{name}".startswith(typed.lower())}
    return await render("session", "completions", commands=matching)


async def send(app: App, body: SendBody) -> Outcome:
    choice, text, files = await find_choice(app, body["address"]), body["text"], body.get("files", [])
    if choice.session:
        app.sessions.require_local(choice.session)
    if text.startswith("!"):
        raise Invalid(f"`!` commands run only in the terminal. {_AS_TEXT}")
    if text.startswith("/") and "/" not in text.split()[0][1:]:
        return await _command(app, choice, body)
    session, mentioned = await _session(app, choice, body), mentioned_files(text, choice.directory)
    prompt = {**body, "files": [*files, *mentioned]}
    await prompts.prompt(app, session, validated(prompts.PromptBody, prompt))
    return _showing(session, choice)


async def _session(app: App, choice: Choice, body: SendBody) -> Session:
    return choice.session or await app.sessions.create(
        choice.directory, id=body.get("newSession"), agent=choice.agent or None, model=choice.model
    )


def _showing(session: Session, choice: Choice) -> Outcome:
    return {} if choice.session else {"go": url(session=session["id"])}


async def _command(app: App, choice: Choice, body: SendBody) -> Outcome:
    word, *rest = body["text"].split(None, 1)
    typed, argument, files = word[1:].lower(), "".join(rest).strip(), body.get("files", [])
    if (name := ALIASES.get(typed, typed)) in BUILT_IN:
        outcome = await _built_in(app, choice, name, argument, body)
        return {**outcome, "draft": {"text": "/" if name == "help" else "", "files": files}}
    if not (command := (await _commands(app, choice)).get(name)):
        raise Invalid(f"There is no command /{name} here. /help lists them. {_AS_TEXT}")
    if files:
        raise Invalid(f"/{name} takes no attachments. Remove them, or name files with @.")
    call = validated(extensions.CommandBody, {**body, "name": command.custom, "text": argument})
    await extensions.run_command(app, session := await _session(app, choice, body), call)
    return _showing(session, choice)


async def _built_in(app: App, choice: Choice, name: str, argument: str, body: SendBody) -> Outcome:
    match name:
        case "help":
            return {}
        case "new":
            return {"go": url(directory=str(choice.directory))}
        case "model" | "agent":
            if outcome := await switch(app, choice, name, argument):
                return outcome
            return {"dialog": url("web", "choose", of=name, search=argument, **choice.address)}
    if not (session := choice.session):
        raise Invalid(f"/{name} needs a session. Send a prompt first.")
    web = url("web", "session", session["id"])
    match name:
        case "fork":
            return {"go": url(session=(await sessions.fork(app, session, {}))["id"])}
        case "compact":
            await prompts.compact(app, session, validated(prompts.CompactBody, {**body, "focus": argument}))
        case "interrupt":
            await prompts.interrupt(app, session)
        case "rename" if argument:
            await sessions.update(app, session, validated(sessions.UpdateBody, {"title": argument}))
        case _:
            dialogs = {"undo": "undo", "redo": "undo?redo=true", "diff": "changes", "rename": "options"}
            return {"dialog": f"{web}/{dialogs[name]}"}
    return {}
