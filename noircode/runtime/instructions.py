"""Keep the model's instructions current without rewriting what it has already been sent."""

import hashlib
from collections.abc import Mapping

from noircode.runtime.history import in_context
from noircode.runtime.turn import Turn


def stated_sections(turn: Turn) -> dict[str, str]:
    """A hash of each section that the model has in its context."""
    stated: dict[str, str] = {}
    for message in in_context(turn.messages):
        if message["type"] == "system":
            stated = message["sections"] if message["base"] else stated | message["sections"]
    return {name: digest for name, digest in stated.items() if digest != "removed"}


def state_instructions(turn: Turn, sections: Mapping[str, str]) -> None:
    """The first statement in a context is the system prompt. Changes to it are appended as notes."""
    stated = stated_sections(turn)
    digests = {name: _digest(text) for name, text in sections.items() if text}
    changed = {name: digest for name, digest in digests.items() if stated.get(name) != digest}
    removed = dict.fromkeys(sorted(stated.keys() - digests.keys()), "removed")
    if not (changed or removed):
        return
    parts = [f"This replaces “{name}”:\n" * (name in stated) + sections[name] for name in changed]
    parts += [f"“{name}” no longer applies." for name in removed]
    turn.emit("session.instructions.updated", text="\n\n".join(parts), delta=changed | removed, base=not stated)


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=8).hexdigest()
