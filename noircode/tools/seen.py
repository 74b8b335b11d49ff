"""Which version of a file the model has seen. The transcript holds it, so it follows undo and forks."""

from pathlib import Path

from noircode.protocol.transcript import calls_of
from noircode.tools.scope import Context


def last_seen(context: Context, path: Path) -> str | None:
    """The digest of what the model last read at a real path, or last knowingly put there."""
    key = str(path)
    for message in reversed(context.turn.messages):
        records = []
        if message["type"] == "user":
            records = [file["source"] for file in message.get("files", [])]
        elif message["type"] == "assistant":
            # The result of a read in this very reply has not reached the model yet.
            calls = [c for c in calls_of(message) if c["name"] != "read" or message["id"] != context.message_id]
            records = [call["state"].get("metadata", {}) for call in calls]
        for record in reversed(records):
            if isinstance(seen := record.get("seen"), dict) and key in seen:
                return str(seen[key]) if seen[key] else None
    return None
