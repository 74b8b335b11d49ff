"""What the three terminal interfaces share, and all that a command needs of one."""

import asyncio
import logging
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from noircode.client.api import Client
from noircode.client.conversation import Applied, Conversation
from noircode.client.errors import ClientError
from noircode.client.mentions import mentioned_files
from noircode.client.opening import Opening, open_session
from noircode.client.place import Place, branch_of, describe_place
from noircode.client.sessions import Choice
from noircode.client.threads import in_thread
from noircode.protocol.events import Event
from noircode.protocol.models import model_name, parse_model
from noircode.tui import commands
from noircode.tui.discovery import discover
from noircode.tui.options import Option
from noircode.tui.render.lines import Line
from noircode.tui.render.markdown import markdown_lines
from noircode.tui.render.messages import Layout, stack
from noircode.tui.settings import Settings

if TYPE_CHECKING:
    from noircode.protocol.messages import Json, Message, ModelRef
    from noircode.protocol.sessions import Decision, PermissionRequest

type Options[T] = Sequence[Option[T]] | Callable[[str], Awaitable[Sequence[Option[T]]]]  # or a search for what is typed
Content = str | Callable[[int], list[Line]]  # Markdown, or the lines for a width


def content_lines(content: Content, width: int) -> list[Line]:
    return markdown_lines(content, width) if isinstance(content, str) else content(width)


class Interface(ABC):
    def __init__(self, client: Client, choice: Choice, settings: Settings) -> None:
        self.client, self.settings = client, settings
        self.conversation = Conversation(client, choice, self._take_in)
        self.layout = Layout()
        self.place, self.branch = Place(), ""
        self.models: dict[tuple[str, str], Json] = {}  # what is known of each, by provider and id
        self.ready, self.finished = asyncio.Event(), asyncio.Event()
        self.failure: ClientError | None = None  # why it could not open
        self._tasks: set[asyncio.Future[None]] = set()
        discover(commands.__name__)
        self.commands = {name: found for name, found in commands.COMMANDS.items() if isinstance(self, found.only)}
        settings.check_commands(commands.COMMANDS)

    # What each interface does in its own way.

    draft: str

    @abstractmethod
    async def choose[T](
        self, title: str, options: Options[T], actions: Mapping[str, str], query: str = ""
    ) -> tuple[T, str] | None:
        """Pick from a list, with Enter (the action is then "") or with a key of `actions`, which names them."""

    @abstractmethod
    async def ask(self, title: str, text: str = "", *, about: str = "", secret: bool = False) -> str | None:
        """Ask for text, starting from `text`. None if the user backs out."""

    @abstractmethod
    async def page(self, title: str, content: Content) -> None:
        """Show something to read."""

    @abstractmethod
    def notify(self, text: str, *, error: bool = False) -> None: ...

    @abstractmethod
    def refresh(self) -> None:
        """Draw again soon."""

    @abstractmethod
    def write(self, sequence: str) -> None:
        """Send the terminal a control sequence that draws nothing."""

    @abstractmethod
    def suspended(self) -> AbstractContextManager[object]:
        """Lend the terminal to another program."""

    @abstractmethod
    def _session_changed(self) -> None: ...

    # What commands call.

    async def pick[T](self, title: str, options: Options[T], query: str = "") -> T | None:
        chosen = await self.choose(title, options, {}, query)
        return chosen[0] if chosen else None

    async def confirm(self, question: str, yes: str = "Yes") -> bool:
        """No comes first, so that a stray Enter does no harm."""
        return bool(await self.pick(question, [Option(False, "Cancel"), Option(True, yes)]))

    async def api(self, method: str, path: str, body: object = None, query: Mapping[str, Any] | None = None) -> Any:
        """Call the server about this folder. `conversation.call` is for the session's own routes."""
        return await in_thread(self.client.call, method, path, body, {**self.client.location, **(query or {})})

    async def open(self, session_id: str | None) -> None:
        """Show a session, or with None a new one, with the agent and model in use."""
        if session_id:
            self._show(await in_thread(open_session, self.client, session_id))
        else:
            model = self.conversation.session.get("model")
            choice = self.conversation.choice
            if "parentID" not in self.conversation.session:
                choice = choice._replace(agent=self.agent or None)
            self.conversation.choice = choice._replace(model=model_name(model)) if model else choice
            self._show(Opening(self.place, None))

    async def reload_place(self) -> None:
        """After a change to keys, trust or settings."""
        self._settle_in(await in_thread(describe_place, self.client))

    async def list_models(self) -> list[Json]:
        listed: list[Json] = await self.api("GET", "/api/model")
        self.models.update(((model["providerID"], model["id"]), model) for model in listed)
        return listed

    async def send(self, text: str, delivery: str = "steer", typed: str | None = None) -> None:
        """Do what a finished draft says. `typed` is the draft with its pastes folded: only that can give orders."""
        typed = text if typed is None else typed
        name, *rest = text.split(None, 1)
        await self.ready.wait()
        if typed.startswith("!"):
            await self.conversation.submit("shell", command=text[1:].strip())
        elif typed.startswith("/") and "/" not in name[1:]:
            found, argument = await self._find_command(name[1:]), "".join(rest).strip()
            if found.custom:
                await self.conversation.submit("command", name=found.custom, text=argument, delivery=delivery)
                return
            run: Callable[..., Awaitable[None] | None] = found.run
            folded = {"typed": "".join(typed.split(None, 1)[1:])} if found.sends else {}
            if work := run(self, argument, **folded):
                await work
        else:
            files = mentioned_files(typed, self.conversation.directory)
            await self.conversation.submit("prompt", text=text.rstrip(), files=files, delivery=delivery)

    async def answer(self, request: PermissionRequest, decision: Decision, reason: str = "") -> None:
        body = {"decision": decision, **({"message": reason} if reason else {})}
        await self.conversation.call("POST", "permission", request["id"], "reply", body=body)

    def put_back(self, text: str) -> None:
        """Return a prompt to the draft, ahead of what is there."""
        self.draft = f"{text}\n{self.draft}" if self.draft else text

    def save(self, name: str, text: str) -> None:
        """To a new file."""
        try:
            with (self.conversation.directory / os.path.expanduser(name)).open("x", encoding="utf-8") as file:
                file.write(text + "\n")
        except OSError as error:
            raise ClientError(f"{name} was not saved: {error.strerror}. Choose another name.") from None
        self.notify(f"Saved {name}.")

    async def reveal(self, message: Message, text: str) -> None:
        """Show where a message holds some text."""
        await self.show_whole(f"Found “{text}”", message)

    async def show_whole(self, title: str, message: Message) -> None:
        def render(width: int) -> list[Line]:
            layout = Layout()
            layout.resize(width)
            layout.toggle_all()
            return stack(layout.entries(message))

        await self.page(title, render)

    def quit(self) -> None:
        self.finished.set()

    def spawn(self, work: Awaitable[None]) -> asyncio.Future[None]:
        """Run something beside the keyboard, and show its failure."""
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)
        return task

    async def load_commands(self) -> None:
        """Skills and the user's own commands. One with a built-in's name is offered as `skill:name` or the like."""

        def run(name: str) -> commands.Action:
            return lambda ui, text: ui.conversation.submit("command", name=name, text=text)

        listed = await self.api("GET", "/api/command")
        self.commands = {name: found for name, found in self.commands.items() if not found.custom}
        taken = {name for found in self.commands.values() for name in (found.name, *found.aliases)}
        for own in listed:
            name = (f"{own['source']}:" * (own["name"].lower() in taken) + own["name"]).lower()
            details = {"argument": own["hint"], "custom": own["name"]}
            self.commands[name] = commands.Command(name, own["description"], run(own["name"]), **details)

    async def _find_command(self, name: str) -> commands.Command:
        try:
            return self.command_named(name)
        except ClientError:
            await self.load_commands()
            return self.command_named(name)

    def command_named(self, name: str) -> commands.Command:
        for found in self.commands.values():
            if found.listed and name.lower() in (found.name, *found.aliases):
                return found
        raise ClientError(f"There is no command /{name}. /help lists them. To send this as text, begin with a space.")

    def keys_of(self, name: str) -> tuple[str, ...]:
        return self.settings.keys.get(name, self.commands[name].keys) if name in self.commands else ()

    def key_of(self, name: str) -> str:
        """For a hint."""
        return "".join(self.keys_of(name)[:1]).replace("escape", "esc")

    @property
    def agent(self) -> str:
        return self.conversation.session["agent"] or self.conversation.choice.agent or self.place.agent

    @property
    def model(self) -> ModelRef | None:
        conversation, default = self.conversation, self.place.model
        if chosen := conversation.session.get("model"):
            return chosen
        if conversation.choice.model and self.ready.is_set() and not conversation.id:
            return parse_model(conversation.choice.model)
        return {"providerID": default["providerID"], "id": default["id"]} if default else None

    @property
    def model_info(self) -> Json:
        """As `/api/model` lists it; empty until that is known."""
        return self.models.get((model["providerID"], model["id"]), {}) if (model := self.model) else {}

    @property
    def request(self) -> PermissionRequest | None:
        """The oldest that waits for an answer."""
        return next(iter(self.conversation.transcript.permissions.values()), None)

    # Its life.

    def start(self, opening: Future[Opening]) -> None:
        async def wait() -> None:
            try:
                self._show(opening.result() if opening.done() else await asyncio.wrap_future(opening))
            except ClientError as error:
                self.failure = error
                self.quit()

        for warning in self.settings.warnings:
            self.notify(warning, error=True)
        self.spawn(wait())

    def quit_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            asyncio.get_running_loop().add_signal_handler(number, self.quit)

    def stop(self) -> None:
        self.conversation.close()
        for task in self._tasks:
            task.cancel()

    def _show(self, opening: Opening) -> None:
        self.conversation.show(opening.state)
        self.layout = Layout()
        self.ready.set()
        self._session_changed()
        self._settle_in(opening.place)
        self._react("opened", {})

    def _settle_in(self, place: Place) -> None:
        for warning in place.warnings if place.warnings != self.place.warnings else ():
            self.notify(warning, error=True)
        self.place, self.branch = place, branch_of(self.conversation.directory)
        if place.model:
            self.models[place.model["providerID"], place.model["id"]] = place.model
        self.refresh()

    def _take_in(self, applied: Applied) -> None:
        for event, message in applied:
            if message:
                self.layout.forget(message["id"])
            self._notice(event)
            self._react(event["type"], event["data"])
        self.refresh()

    def _notice(self, event: Event) -> None:
        if event["type"].startswith(("session.execution.", "session.revert.")):
            self.read_branch()

    def read_branch(self) -> None:
        self.branch = branch_of(self.conversation.directory)

    def _react(self, moment: str, data: Json) -> None:
        for reaction in commands.REACTIONS.get(moment, ()):
            self.attempt(reaction, self, data)

    def attempt(self, function: Callable[..., Awaitable[None] | None], *arguments: object) -> None:
        try:
            if work := function(*arguments):
                self.spawn(work)
        except Exception as error:
            self.report(error)

    def _task_done(self, task: asyncio.Future[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and not self.finished.is_set():
            if error := task.exception():
                self.report(error)
            self.refresh()

    def report(self, error: BaseException) -> None:
        if isinstance(error, ClientError):
            self.notify(str(error), error=True)
        elif isinstance(error, OSError):
            self.notify(f"{error.filename or 'Error'}: {error.strerror or error}", error=True)
        else:
            logging.getLogger("noircode.tui").error("Unexpected fault", exc_info=error)
            self.notify(
                f"Unexpected {type(error).__name__}: {error}. Details are in tui.log, beside the service's.", error=True
            )
