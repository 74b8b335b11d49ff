"""Show the events of one turn of `noircode run`, and work out how it ended."""

import json
import sys
import time
from typing import TYPE_CHECKING, TextIO

from noircode.protocol.events import TURN_ENDINGS
from noircode.protocol.text import printable
lazy from noircode.client.calls import call_subject

if TYPE_CHECKING:
    from noircode.protocol.events import Event
    from noircode.protocol.messages import Failure, Json

DONE, FAILED, USAGE, REFUSED, INTERRUPTED = 0, 1, 2, 3, 130


class Report:
    """Follows the prompt `item_id` and its subagents, and nothing else that happens in the session."""

    def __init__(self) -> None:
        self.session_id = self.item_id = ""
        self.outcome: str | None = None
        self.error: Failure | None = None
        self.begun = False
        self._answer = ""
        self._step_text = self._finish = ""  # `_finish` is that of the step that last spoke
        self._denials: list[Json] = []
        self._cost: float | None = 0.0

    @property
    def exit_code(self) -> int:
        if self.outcome == "succeeded":
            return REFUSED if any(denial["type"] == "permission.unattended" for denial in self._denials) else DONE
        if self.outcome == "interrupted":
            return INTERRUPTED
        return USAGE if self.error and self.error["type"] == "config" else FAILED

    def take(self, event: Event) -> None:
        type, data = event["type"], event["data"]
        ours = data.get("inboxID") == self.item_id
        self.begun |= ours and type == "session.inbox.delivered"
        if type == "session.deleted" and data["sessionID"] == self.session_id:
            self.outcome = "interrupted"
        elif type == "session.metadata.updated" and data.get("fault"):
            self.outcome, self.error = "failed", {"type": "store", "message": data["metadata"]["paused"]}
        elif ours and (type in TURN_ENDINGS or type == "session.inbox.cancelled"):
            self.outcome = type.rpartition(".")[2].replace("cancelled", "interrupted")
            self.error = data.get("error")
        if (self.begun or ours) and type != "server.connected":
            self.show(event)
            self._tally(event)

    def _tally(self, event: Event) -> None:
        data = event["data"]
        if event["type"] == "session.tool.failed" and data["error"]["type"].startswith("permission."):
            self._denials.append({"sessionID": data["sessionID"], "id": data["id"], **data["error"]})
        if data["sessionID"] != self.session_id:
            return
        match event["type"]:
            case "session.text.ended":
                self._step_text += data["text"]
            case "session.step.started":
                self._step_text = ""
            case "session.step.streamed" if self._step_text.strip():
                joint = {"length": self._answer, "stop": f"{self._answer}\n\n"}.get(self._finish, "")
                self._answer, self._finish = joint + self._step_text, data["finish"]
            case "session.usage.recorded" if self._cost is not None:
                self._cost = None if data["cost"] is None else self._cost + data["cost"]

    def show(self, event: Event) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        raise NotImplementedError


class JsonReport(Report):
    def show(self, event: Event) -> None:
        print(json.dumps(event))

    def finish(self) -> None:
        result = {
            "type": "result",
            "sessionID": self.session_id or None,
            "outcome": self.outcome,
            "exitCode": self.exit_code,
            "text": self._answer if self.outcome == "succeeded" else "",
            "cost": self._cost,
            "denials": self._denials,
            "error": self.error,
        }
        print(json.dumps(result), flush=True)


class TextReport(Report):
    """Text streams as it comes. Unless stdout is a terminal, it gets the final answer alone, once and whole."""

    def __init__(self) -> None:
        super().__init__()
        self._live: TextIO | None = next((s for s in (sys.stdout, sys.stderr) if s.isatty()), None)
        self._streamed: dict[int, int] = {}
        self._mid_line = self._aside_shown = False

    def show(self, event: Event) -> None:
        data = event["data"]
        root = data["sessionID"] == self.session_id
        match event["type"]:
            case "session.step.started" if root:
                if self._finish != "length":
                    self._end_line()
                self._streamed, self._aside_shown = {}, False
            case "session.text.delta" if root:
                self._stream(data["ordinal"], data["delta"], whole=data.get("reset", False))
            case "session.text.ended" if root:
                self._stream(data["ordinal"], data["text"], whole=True)
            case "session.tool.called":
                if root and not self._live and self._step_text.strip() and not self._aside_shown:
                    self._note(self._step_text.strip())
                    self._aside_shown = True
                self._note(f"{'' if root else '  '}· {data['name']} {call_subject(data['input'])[:200]}".rstrip())
            case "session.tool.failed":
                first_line = data["error"]["message"].partition("\n")[0]
                self._note(f"  ! {first_line[:400]}")
            case "session.retry.scheduled":
                self._streamed = {}
                wait = max(0, data["at"] / 1000 - time.time())
                self._note(f"{data['error']['message']} Retry {data['attempt']} in {wait:.0f} s.")
            case "session.compaction.started":
                self._note("Compacting the conversation.")
            case "session.synthetic" if "description" in data:
                self._note(data["description"])

    def _stream(self, ordinal: int, text: str, whole: bool) -> None:
        seen = self._streamed.get(ordinal, 0)
        new = text[seen:] if whole else text
        self._streamed[ordinal] = seen + len(new)
        if self._live and new:
            self._live.write(printable(new))
            self._mid_line = not new.endswith("\n")

    def _end_line(self) -> None:
        if self._live and self._mid_line:
            print(file=self._live, flush=True)
        self._mid_line = False

    def _note(self, text: str) -> None:
        self._end_line()
        print(printable(text), file=sys.stderr, flush=True)

    def finish(self) -> None:
        self._end_line()
        if self.outcome == "succeeded" and self._answer and self._live is not sys.stdout:
            print(printable(self._answer).removesuffix("\n"), flush=True)
        if self.error:
            self._note(f"noircode: {self.error['message']}")
        elif self.exit_code == INTERRUPTED:
            self._note("noircode: interrupted.")
        elif self.exit_code == REFUSED:
            self._note("noircode: some calls needed approval and were refused. See --allow; --auto covers most.")
        elif not self._answer:
            self._note("noircode: the model finished without an answer.")
