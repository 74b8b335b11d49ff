"""A conversation as undo sees it: its prompts, and what the turn of each may have done."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from noircode.agent.errors import Invalid, NotFound
from noircode.protocol.messages import Message, UserMessage
from noircode.protocol.transcript import calls_of

RECORDED_TOOLS = ("edit", "write", "patch", "shell")


@dataclass
class Turn:
    prompt: UserMessage
    calls: set[str] = field(default_factory=set)  # that may have changed files
    background: bool = False


class Turns:
    def __init__(self, messages: Iterable[Message]) -> None:
        self.all: list[Turn] = []
        for message in messages:
            if message["type"] == "user":
                self.all.append(Turn(message))
            for call in calls_of(message) if message["type"] == "assistant" and self.all else ():
                if call["name"] in RECORDED_TOOLS and call["state"]["status"] == "completed":
                    self.all[-1].calls.add(call["id"])
                    self.all[-1].background |= bool(call["state"]["input"].get("background"))
        self.ids = [turn.prompt["id"] for turn in self.all]

    def place(self, prompt_id: str) -> int:
        if prompt_id not in self.ids:
            raise NotFound(f"This session has no prompt {prompt_id}. Its timeline lists them.")
        return self.ids.index(prompt_id)

    def before(self, prompt_id: str | None) -> int:
        """How many come before a prompt: all, if there is none such."""
        return self.ids.index(prompt_id) if prompt_id in self.ids else len(self.ids)

    def span(self, first: str | None, last: str | None) -> list[str]:
        """The prompts from `first`, or the start, through `last`. Without `last`, just the one."""
        start = self.place(first) if first else 0
        stop = self.place(last) if last else start
        if stop < start:
            raise Invalid("`to` is an earlier prompt than `from`.")
        return self.ids[start : stop + 1]
