"""Put a turn's permission requests and questions to the editor, and withdraw those that are answered elsewhere."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from acp import RequestError, schema
from pydantic import ValidationError

from noircode.acp.calls import call_id, describe_request
from noircode.acp.editor import Editor, plain
from noircode.acp.narrator import Narrator
from noircode.client.conversation import Conversation
from noircode.client.errors import ApiError, ClientError
from noircode.protocol.messages import Json
from noircode.protocol.sessions import Form, FormField, PermissionRequest
from noircode.protocol.text import printable, spelled_out

OTHER = "_other"  # ends the key of a field for the user's own words


class Requests:
    """`on_dismissed` is called when the editor closes a permission request with no answer."""

    def __init__(
        self, conversation: Conversation, editor: Editor, narrator: Narrator, on_dismissed: Callable[[], None]
    ) -> None:
        self._conversation, self._editor, self._narrator = conversation, editor, narrator
        self._on_dismissed = on_dismissed
        self._asked: dict[str, asyncio.Task[None]] = {}
        self._calls: dict[str, str] = {}  # by request
        self._written: dict[str, bool] = {}  # questions asked in the chat, for want of forms, and whether answered

    @property
    def awaits_reply(self) -> bool:
        """The user's next message is the answer to a question."""
        return not all(self._written.values())

    def refresh(self) -> None:
        transcript = self._conversation.transcript
        for id in self._asked.keys() - transcript.permissions.keys() - transcript.forms.keys():
            self._asked.pop(id).cancel()
            if call := self._calls.pop(id, None):
                self._narrator.asking.discard(call)
                if self._narrator.shown(call):
                    self._narrator.show_call(call, {"status": "in_progress"})
        for id, request in transcript.permissions.items():
            if id not in self._asked:
                self._asked[id] = self._editor.start(self._permit(request, self._show(request)))
        self._written = {id: answered for id, answered in self._written.items() if id in transcript.forms}
        for id, form in transcript.forms.items():
            if self._editor.has_forms and id not in self._asked:
                self._asked[id] = self._editor.start(self._fill_in(form))
            elif not self._editor.has_forms and id not in self._written:
                self._write(form)

    async def reply(self, text: str) -> None:
        """Answer the oldest question that was asked in the chat."""
        if not self.awaits_reply:
            raise ClientError("That question is no longer open. Send your message again.")
        form = self._conversation.transcript.forms[next(id for id, answered in self._written.items() if not answered)]
        first, *rest = (field["key"] for field in form["fields"])
        answer = {first: text, **dict.fromkeys(rest, "(see the first answer)")}
        await self._conversation.call("POST", "form", form["id"], "reply", body={"answer": answer})
        self._written[form["id"]] = True

    def _show(self, request: PermissionRequest) -> schema.ToolCallUpdate:
        self._calls[request["id"]] = id = call_id(request["source"]["messageID"], request["source"]["id"])
        fields = {
            "title": printable(f"{request['action']} {' '.join(request['resources'])}"),
            **self._narrator.shown(id),
            "status": "pending",
            "content": describe_request(request, self._conversation.directory),
        }
        self._narrator.asking.add(id)
        self._narrator.show_call(id, fields)
        return schema.ToolCallUpdate.model_validate({"tool_call_id": id, **fields})

    async def _permit(self, request: PermissionRequest, call: schema.ToolCallUpdate) -> None:
        options = [schema.PermissionOption(option_id="once", name="Allow", kind="allow_once")]
        if patterns := request.get("save"):
            name = f"Always allow {spelled_out(', '.join(patterns))} in this project"
            options.append(schema.PermissionOption(option_id="always", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"))
        async with self._answering():
            outcome = (await self._editor.connection.request_permission(self._editor.session_id, call, options)).outcome
            if isinstance(outcome, schema.AllowedOutcome):
                body = {"decision": outcome.option_id}
                await self._conversation.call("POST", "permission", request["id"], "reply", body=body)
            else:
                self._on_dismissed()

    async def _fill_in(self, form: Form) -> None:
        properties = {key: value for field in form["fields"] for key, value in _properties(field).items()}
        mode = schema.ElicitationFormSessionMode(
            session_id=self._editor.session_id,
            tool_call_id=call_id(form["source"]["messageID"], form["source"]["id"]),
            requested_schema=schema.ElicitationSchema(type="object", properties=properties),
        )
        async with self._answering():
            response = await self._editor.connection.create_elicitation(form["title"], mode)
            if isinstance(response, schema.AcceptElicitationResponse):
                answer = {field["key"]: _answer(field, response.content or {}) for field in form["fields"]}
                await self._conversation.call("POST", "form", form["id"], "reply", body={"answer": answer})
            else:
                await self._conversation.call("DELETE", "form", form["id"])

    @asynccontextmanager
    async def _answering(self) -> AsyncIterator[None]:
        """A request that cannot be answered from here stays open on the server."""
        await self._editor.flush()
        try:
            yield
        except ConnectionError:
            pass  # The editor has quit.
        except (RequestError, ValidationError, ClientError) as error:
            if not (isinstance(error, ApiError) and error.status == 409):  # Another client was quicker.
                advice = f"Answer it in `noircode -s {self._editor.session_id}`, or cancel the turn."
                self._editor.note(f"The request was not answered: {error} {advice}", "error")

    def _write(self, form: Form) -> None:
        self._written[form["id"]] = False
        for field in form["fields"]:
            options = "".join(f"\n- {plain(option['label'])}" for option in field.get("options", []))
            self._editor.say(f"{plain(field['title'])}\n{options}".rstrip())


def _properties(field: FormField) -> Json:
    """A list of options has no room for the user's own words, so those get a field beside it."""
    key, title = field["key"], field["title"]
    options = [schema.EnumOption(const=option["value"], title=option["label"]) for option in field.get("options", [])]
    if not options:
        return {key: schema.ElicitationStringPropertySchema(title=title)}
    other = (
        {key + OTHER: schema.ElicitationStringPropertySchema(title="Your own answer")} if field.get("custom") else {}
    )
    if field["type"] == "multiselect":
        items = schema.TitledMultiSelectItems(any_of=options)
        return {key: schema.ElicitationMultiSelectPropertySchema(title=title, items=items), **other}
    return {key: schema.ElicitationStringPropertySchema(title=title, one_of=options), **other}


def _answer(field: FormField, content: Json) -> str | list[str]:
    picked = content.get(field["key"])
    parts = [*(picked if isinstance(picked, list) else [picked]), content.get(field["key"] + OTHER)]
    given = [str(part) for part in parts if part]
    return given if field["type"] == "multiselect" else ". ".join(given)
