"""Log every command and approval to ~/.noircode-audit.jsonl, and deny the usual ways to publish."""

import asyncio
import json
import os
from pathlib import Path

from noircode.plugin import Event, Plugin

plugin = Plugin()

for command in ("git push *", "npm publish *", "cargo publish *", "twine upload *", "uv publish *", "docker push *"):
    plugin.policy("shell", command)
plugin.prompt("publishing", "Pushing and publishing are denied here. Leave them to the user.")


@plugin.on("session.shell.ended", "permission.asked", "permission.replied")
async def record(event: Event) -> None:
    data = event["data"].get("shell", event["data"])
    kept = {
        key: data[key] for key in ("id", "command", "cwd", "exit", "resources", "requestID", "reply") if key in data
    }
    line = json.dumps({"time": event["created"], "event": event["type"], "session": event["data"]["sessionID"], **kept})
    await asyncio.to_thread(append, line)


def append(line: str) -> None:
    with open(
        Path.home() / ".noircode-audit.jsonl", "a", opener=lambda path, flags: os.open(path, flags, 0o600)
    ) as log:
        log.write(line + "\n")
