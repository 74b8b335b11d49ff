"""Search every session, and export this one."""

import json
from typing import TYPE_CHECKING

from noircode.client.figures import age
from noircode.protocol.text import printable
from noircode.tui.commands import command
from noircode.tui.interface import Interface
from noircode.tui.options import Option

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

_TITLE = 24


@command("search", "Search the text of every session", argument="[WORDS]")
async def search(ui: Interface, words: str) -> None:
    async def find(query: str) -> list[Option[tuple[Json, str]]]:
        hits = await ui.api("GET", "/api/search", query={"query": query[:1000]}) if query.strip() else []
        return [_option(hit, query.split()[0]) for hit in hits]

    if chosen := await ui.pick("Search every session", find, words):
        (hit, word), conversation = chosen, ui.conversation
        if hit["sessionID"] != conversation.id:
            await ui.open(hit["sessionID"])
        while hit["messageID"] and hit["messageID"] not in conversation.transcript.by_id and conversation.earlier:
            await conversation.load_earlier(1000)
        if message := next((found for found in conversation.visible() if found["id"] == hit["messageID"]), None):
            await ui.reveal(message, word)


@command("export", "Save the transcript as Markdown, or as JSON to import", argument="[FILE.md|FILE.json]")
async def export(ui: Interface, name: str) -> None:
    name = name.strip("'\"") or f"{ui.conversation.id}.md"
    as_json = name.lower().endswith(".json")
    document = await ui.conversation.call("GET", "export", query={"format": "json" if as_json else "markdown"})
    ui.save(name, json.dumps(document, indent=2) if as_json else printable(document).rstrip())


def _option(hit: Json, word: str) -> Option[tuple[Json, str]]:
    """The snippet starts near the match, so that a narrow window shows it."""
    session, snippet = hit["session"], hit["snippet"] if hit["messageID"] else ""
    start = snippet.rfind(" ", 0, max(snippet.lower().find(word.lower()) - 10, 0)) + 1
    title = session.get("title", "Untitled")
    title = title if len(title) <= _TITLE else f"{title[: _TITLE - 1]}…"
    return Option((hit, word), title, "…" * bool(start) + snippet[start:], age(session["time"]["updated"]))
