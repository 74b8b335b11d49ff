"""Which version of a file the model has seen. The transcript holds it, so it follows undo and forks."""

from collections.abc import Iterator
from pathlib import Path

from noircode.protocol.messages import Json
from noircode.protocol.transcript import calls_of
from noircode.tools.scope import Context


def last_seen(context: Context, paths: set[Path]) -> dict[Path, str | None]:
    """The digest of what the model last read at each real path, or last knowingly put there."""
    wanted = {str(path) for path in paths}
    digests: dict[Path, str | None] = {}
    for record in _records(context):
        if not wanted:
            break
        if isinstance(seen := record.get("seen"), dict):
            digests |= {Path(path): seen[path] for path in wanted & seen.keys()}
            wanted -= seen.keys()
    return digests


def _records(context: Context) -> Iterator[Json]:
    """Newest first."""
    for message in reversed(context.turn.messages):
        if message["type"] == "user":
            yield from (file["source"] for file in message.get("files", []))
        elif message["type"] == "assistant":
            for call in reversed(list(calls_of(message))):
                # The result of a read in this very reply has not reached the model yet.
                if call["name"] != "read" or message["id"] != context.message_id:
                    yield call["state"].get("metadata", {})
