"""One session that an editor has open. The server learns of a new one with its first prompt."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from acp import schema

from noircode.acp.editor import Editor
from noircode.acp.menus import DEFAULT_EFFORT, Menus, Option
from noircode.acp.narrator import Narrator
from noircode.acp.prompts import Block, Prompt, read_prompt
from noircode.acp.requests import Requests
from noircode.acp.turns import StopReason, Turn, route_for
from noircode.client.api import Client
from noircode.client.conversation import Applied, Conversation
from noircode.client.errors import ClientError, Unreachable
from noircode.client.opening import load_state
from noircode.client.sessions import Choice
from noircode.client.threads import in_thread
from noircode.protocol.messages import Json, ModelRef
from noircode.protocol.models import model_name, parse_model


class EditorSession:
    def __init__(self, editor: Editor, client: Client, menus: Menus, auto: bool) -> None:
        self.editor, self.menus = editor, menus
        self._options = {"options": {"auto": True}} if auto else {}
        self._conversation = Conversation(client, Choice(), self._on_change)
        self._directory: Path = self._conversation.directory
        self._narrator = Narrator(editor, self._directory)
        self._requests = Requests(self._conversation, editor, self._narrator, self._cancel_running)
        self._chosen: Json = {}  # the agent and model, until there is a session to hold them
        self._turns: list[Turn] = []
        self._told: Json = {"todos": [], "title": None}
        self._order = asyncio.Lock()
        self._loading = False

    @property
    def agent(self) -> str:
        return self._conversation.session["agent"] or str(self._chosen.get("agent", self.menus.agent))

    @property
    def model(self) -> ModelRef | None:
        return self._conversation.session.get("model") or self._chosen.get("model") or self.menus.model

    def options(self) -> list[Option]:
        return self.menus.options(self.agent, self.model)

    def begin(self, choice: Choice) -> None:
        """A new session starts with the command's flags. The editor learns of them from the reply."""
        for option, value in (("mode", choice.agent), ("model", choice.model)):
            self._chosen |= self._selection(option, value) if value else {}
        self._told |= {"agent": self.agent, "options": (self.agent, self.model)}

    async def load(self, replay: bool) -> None:
        """Without `replay`, the editor has the history already."""
        self._loading = True
        await self._follow()
        if replay:
            await self._conversation.load_all()
        self._loading, self.editor.muted = False, not replay
        for message in self._conversation.visible():
            self._narrator.tell(message)
        self.editor.muted = False
        self._on_change([])
        await self.editor.flush()

    def close(self) -> None:
        """A turn goes on in the server."""
        for turn in self._turns:
            turn.end("cancelled")
        self._conversation.close()
        self.editor.close()

    async def choose(self, option: str, value: str) -> None:
        """Takes effect in a running turn too."""
        async with self._order:
            chosen = self._selection(option, value)
            if self._conversation.id:
                await self._conversation.call("POST", next(iter(chosen)), body=chosen)
                self._conversation.session.update(chosen)  # type: ignore[typeddict-item]
            self._chosen |= chosen
        self._tell_of_session()
        await self.editor.flush()

    def _selection(self, id: str, value: str) -> Json:
        if id == "model":  # Any can be named, listed or not.
            try:
                return {"model": parse_model(value)}
            except ValueError as error:
                raise ClientError(str(error)) from None
        offered = self.menus.choices(self.model)
        if id not in offered:
            raise ClientError(f"There is no option {id!r}. Choose one of: {', '.join(offered)}.")
        if value not in offered[id]:
            raise ClientError(f"There is no {id} {value!r}. Choose one of: {', '.join(offered[id])}.")
        if id == "mode":
            return {"agent": value}
        assert self.model
        effort = "" if value == DEFAULT_EFFORT else value
        return {"model": parse_model(f"{model_name(self.model).partition('#')[0]}#{effort}")}

    async def prompt(self, blocks: Sequence[Block]) -> StopReason:
        prompt = read_prompt(blocks, self._directory)
        self._turns.append(turn := Turn(joins=self._requests.awaits_reply))
        self._narrator.skip(turn.id)
        try:
            async with self._order:
                await (self._reply(turn, prompt) if turn.joins else self._submit(turn, prompt))
            return await turn.outcome(self._conversation)
        finally:
            self._turns.remove(turn)
            await self.editor.flush()

    async def cancel(self) -> None:
        """With no prompt of its own, the editor means the turn that it is watching."""
        for turn in self._turns:
            turn.cancel()
        if not self._turns and self._conversation.running:
            await self._conversation.call("POST", "interrupt")

    async def finish(self) -> None:
        """Stop the editor's own prompts, and close."""
        for turn in list(self._turns):
            await turn.stop(self._conversation)
        self.close()

    async def _follow(self) -> None:
        state = await in_thread(load_state, self._conversation.client, self.editor.session_id)
        if self.editor.closed:
            raise ClientError("The session was closed while it was opening.")
        self._conversation.show(state)

    def _cancel_running(self) -> None:
        for turn in self._turns:
            if turn.begun:
                turn.cancel()

    async def _submit(self, turn: Turn, prompt: Prompt) -> None:
        route, fields = route_for(prompt, self.menus.commands)
        if not self._conversation.id:
            body = {"id": self.editor.session_id, "location": {"directory": str(self._directory)}, **self._chosen}
            await in_thread(self._conversation.client.post, "/api/session", body)
            await self._follow()
        await self._conversation.submit(route, id=turn.id, **fields, **({} if route == "compact" else self._options))

    async def _reply(self, turn: Turn, prompt: Prompt) -> None:
        """An answer is text alone, so its files join the turn as a prompt."""
        if prompt.files:
            await self._conversation.submit("prompt", id=turn.id, text="", files=prompt.files, **self._options)
        await self._requests.reply(prompt.text)
        turn.begun = True
        self._on_change([])

    def _on_change(self, applied: Applied) -> None:
        if self._loading:
            return
        for event, message in applied:
            if event["data"].get("sessionID", self.editor.session_id) != self.editor.session_id:
                self._narrator.tell_of_subagent(event)
                continue
            reported = [turn.take(event) for turn in self._turns]
            if message:
                if any(reported):
                    self._narrator.skip(message["id"])
                self._narrator.tell(message)
        self._requests.refresh()
        self._tell_of_session()
        for turn in self._turns:
            if self._conversation.trouble not in ("", "Reconnecting"):
                turn.end(Unreachable(self._conversation.trouble))
            elif self._requests.awaits_reply and turn.begun:
                turn.end("end_turn")  # so that the user can type

    def _tell_of_session(self) -> None:
        session, send = self._conversation.session, self.editor.send
        if self._is_news("agent", self.agent):
            send(schema.CurrentModeUpdate(current_mode_id=self.agent))
        if self._is_news("options", (self.agent, self.model)):
            send(schema.ConfigOptionUpdate(config_options=self.options()))
        if self._is_news("title", session.get("title")):
            send(schema.SessionInfoUpdate(title=session["title"]))
        if self._is_news("todos", todos := session["metadata"].get("todos", [])):
            send(schema.AgentPlanUpdate(entries=[schema.PlanEntry(priority="medium", **todo) for todo in todos]))
        size = self.menus.window(self.model)
        if size and session["context"] and self._is_news("usage", (session["context"], session["cost"], size)):
            cost = None if session["unpriced"] else schema.Cost(amount=session["cost"], currency="USD")
            send(schema.UsageUpdate(used=session["context"], size=size, cost=cost))

    def _is_news(self, subject: str, value: object) -> bool:
        news = self._told.get(subject) != value
        self._told[subject] = value
        return news
