"""The `question` tool."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from noircode.protocol.sessions import FormField
from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import OR_AS_TEXT
from noircode.tools.scope import Context

NOBODY = "Nobody is there to answer. Choose sensibly, and say what you assumed."


class Question(BaseModel, defer_build=True):
    question: str = Field(max_length=2000)
    options: list[str] = Field([], max_length=20)
    multiple: bool = False

    @field_validator("options", mode="before")
    @classmethod
    def _labels(cls, options: Any) -> Any:
        """Models trained on other agents send `{label, description}`."""
        if not isinstance(options, list):
            return options
        return [option.get("label") if isinstance(option, dict) else option for option in options]

    def as_field(self, key: str) -> FormField:
        return {
            "key": key,
            "type": "multiselect" if self.multiple and self.options else "string",
            "title": self.question,
            "options": [{"value": option, "label": option} for option in self.options],
            "custom": True,
        }


class Questions(BaseModel, defer_build=True):
    questions: Annotated[list[Question], Field(min_length=1, max_length=10), OR_AS_TEXT]


async def _check(asked: Questions, context: Context) -> None:
    context.deps.guard.permit(context, "question", "*")


@tool(retry="idempotent", check=_check)
async def question(asked: Questions, context: Context) -> ToolResult:
    """Ask the user what only they can decide, and wait. They may pick an option or write their own answer."""
    if context.deps.options.get("unattended"):
        return ToolResult(NOBODY)
    fields = [item.as_field(f"q{number}") for number, item in enumerate(asked.questions, 1)]
    decision = context.ask(
        "form", {"title": "Question" if len(fields) == 1 else "Questions", "fields": fields}
    ).decision
    if not decision or "answer" not in decision:
        return ToolResult("The user chose not to answer.")
    given = (decision["answer"].get(field["key"]) or "(no answer)" for field in fields)
    answers = [answer if isinstance(answer, str) else ", ".join(answer) for answer in given]
    text = "\n\n".join(f"{field['title']}\n→ {answer}" for field, answer in zip(fields, answers, strict=True))
    return ToolResult(text, {"answers": answers})
