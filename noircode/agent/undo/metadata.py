"""The todo list and active skills that a session had earlier, as its messages tell."""

from collections.abc import Sequence

from noircode.protocol.messages import Json, Message
from noircode.protocol.transcript import calls_of
from noircode.tools.skill import MAX_ACTIVE


def rewound(metadata: Json, messages: Sequence[Message], first_dropped: str | None) -> Json:
    """The keys of `metadata` that the messages from `first_dropped` on changed, with what they held before."""
    cut = next((place for place, message in enumerate(messages) if message["id"] == first_dropped), len(messages))
    then, now = (_left_by(some, metadata.get("skills", ())) for some in (messages[:cut], messages))
    return {key: value for key, value in then.items() if value != now[key]}


def _left_by(messages: Sequence[Message], active: Sequence[str]) -> Json:
    todos, skills = [], []
    for message in messages:
        if message["type"] == "user":
            # A command names its skill even if a rule then refused it.
            if (skill := _invoked(message.get("metadata", {}).get("command"))) in active:
                skills.append(skill)
        elif message["type"] == "assistant":
            for call in calls_of(message):
                result = call["state"].get("metadata", {}) if call["state"]["status"] == "completed" else {}
                if call["name"] == "todo" and "todos" in result:
                    todos = result["todos"]
                elif call["name"] == "skill" and "id" in result:
                    skills.append(result["id"])
    latest_first = list(dict.fromkeys(reversed(skills)))
    return {"todos": todos, "skills": latest_first[:MAX_ACTIVE][::-1]}


def _invoked(command: object) -> object:
    return command.get("skill") if isinstance(command, dict) else None
