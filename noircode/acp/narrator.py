"""Tell an editor what is new in a message. History and live turns go the same way.

An editor cannot take text back, so this compares each message with what it has already sent.
"""

from collections import Counter
from pathlib import Path

from acp import schema

from noircode.acp.calls import call_id, describe_call, describe_shell
from noircode.acp.editor import Editor, text_block
from noircode.acp.prompts import prompt_blocks
from noircode.protocol.events import Event
from noircode.protocol.messages import AssistantMessage, Json, Message, TextBlock, ToolBlock
from noircode.protocol.summary import blank_session
from noircode.protocol.transcript import Transcript, calls_of

STARTS_AGAIN = "The reply was cut off, and starts again."


class Narrator:
    def __init__(self, editor: Editor, directory: Path) -> None:
        self._editor, self._directory = editor, directory
        self._step: AssistantMessage | None = None
        self._said: dict[tuple[str, int], str] = {}  # of this step, by the kind of block and its rank in that kind
        self._open: dict[str, Json] = {}  # the unfinished calls, as last sent
        self._done: set[str] = set()
        self.asking: set[str] = set()  # the calls that show a request in place of their progress
        self._subagents: dict[str, Transcript] = {}

    def skip(self, id: str) -> None:
        """The editor knows of this message already."""
        self._done.add(id)

    def tell(self, message: Message) -> None:
        if message["type"] == "assistant":
            self._tell_step(message)
        elif message["type"] == "shell":
            self.show_call(message["id"], describe_shell(message))
        elif message["type"] == "idle":
            self._end_turn()
            if "error" in message and message["outcome"] == "failed":
                self._note_once(message["id"], message["error"]["message"], "error")
        elif message["type"] == "user" and message["id"] not in self._done:
            for block in prompt_blocks(message):
                self._editor.send(schema.UserMessageChunk(content=block, message_id=message["id"]))
        elif message["type"] == "synthetic" and "description" in message:
            self._note_once(message["id"], message["description"])
        elif message["type"] == "compaction" and message["status"] == "completed":
            self._note_once(message["id"], "The conversation was compacted.")

    def tell_of_subagent(self, event: Event) -> None:
        """Its calls are shown among its parent's. Its words come back as the result of the call that began it."""
        data = event["data"]
        if data["sessionID"] not in self._subagents:
            self._subagents[data["sessionID"]] = Transcript(blank_session(data["sessionID"], 0))
        message = self._subagents[data["sessionID"]].apply(event)
        if message and message["type"] == "assistant":
            for call in calls_of(message):
                if call["state"]["status"] != "streaming":
                    self._tell_call(message, call, "Subagent: ")
        elif event["type"] in ("session.tool.success", "session.tool.failed"):  # It began before we followed.
            id = call_id(data["assistantMessageID"], data["id"])
            if id in self._open:
                self.show_call(id, {"status": "failed" if "error" in data else "completed"})

    def shown(self, id: str) -> Json:
        return self._open.get(id, {})

    def show_call(self, id: str, fields: Json) -> None:
        """Send the fields that have changed."""
        if id in self._done:
            return
        if (before := self._open.get(id)) is None:
            self._editor.send(schema.ToolCallStart(tool_call_id=id, **fields))
        elif changed := {key: value for key, value in fields.items() if value != before.get(key)}:
            self._editor.send(schema.ToolCallProgress(tool_call_id=id, **changed))
        self._open[id] = (before or {}) | fields
        if fields.get("status") in ("completed", "failed"):
            del self._open[id]
            self._done.add(id)

    def _tell_step(self, step: AssistantMessage) -> None:
        if step is not self._step:
            taken_again = self._step and "error" in self._step and not self._step["content"]
            self._step, self._said = step, self._said if taken_again else {}
        present = {call_id(step["id"], call["id"]) for call in calls_of(step)}
        for id in [id for id in self._open if id.startswith(step["id"]) and id not in present]:
            del self._open[id]  # It was cut off half written, and the next attempt may use its id again.
            self._editor.send(schema.ToolCallProgress(tool_call_id=id, status="failed"))
        ranks: Counter[str] = Counter()
        for block in step["content"]:
            if block["type"] == "tool":
                self._tell_call(step, block)
            else:
                ranks[block["type"]] += 1
                self._tell_text(block, ranks[block["type"]], "finish" in step)
        if retry := step.get("retry"):
            self._note_once(f"{step['id']} {retry['attempt']}", f"{retry['error']['message']} Retrying.", "warning")
        if step.get("finish") == "content-filter":
            self._note_once(step["id"], "The provider's content filter stopped this reply.", "warning")

    def _tell_text(self, block: TextBlock, rank: int, whole: bool) -> None:
        """A reply that is taken again is silent for as long as it repeats itself."""
        text, said = block["text"], self._said.get((block["type"], rank), "")
        if text == said or (said.startswith(text) and not whole):
            return
        new = text.removeprefix(said)
        if not text.startswith(said):
            new = f"\n\n> {STARTS_AGAIN}\n\n{text}"
        self._said[block["type"], rank] = text
        chunk = schema.AgentMessageChunk if block["type"] == "text" else schema.AgentThoughtChunk
        self._editor.send(chunk(content=text_block(new)))

    def _tell_call(self, step: AssistantMessage, call: ToolBlock, prefix: str = "") -> None:
        id = call_id(step["id"], call["id"])
        if id not in self._done and not (id in self.asking and call["state"]["status"] == "running"):
            fields = describe_call(call, self._directory)
            self.show_call(id, fields | {"title": prefix + fields["title"]})

    def _note_once(self, key: str, text: str, severity: str = "info") -> None:
        if key not in self._done:
            self._done.add(key)
            self._editor.note(text, severity)

    def _end_turn(self) -> None:
        for id in list(self._open):
            self.show_call(id, {"status": "failed"})
        self._step, self._said, self._subagents = None, {}, {}
