"""Undo, redo, the timeline, and what was changed."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from noircode.client.errors import ClientError
from noircode.client.figures import age, counted
from noircode.client.mentions import as_typed, mention
from noircode.tui.commands import command, on, panel
from noircode.tui.fullscreen import FullScreen
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import Line, hints, row
lazy from noircode.tui.render.changes import needs_telling, outcome_lines, preview_lines, tally
lazy from noircode.tui.widgets.browser import Listing, browse
lazy from noircode.tui.widgets.restoring import choose_files

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.undo import Preview, TimelineEntry
    from noircode.tui.widgets.browser import Render

STOP_SECONDS = 15


@command("undo", "Take back the last prompt and its changes", keys=("alt+u",))
async def undo(ui: Interface, _: str) -> None:
    await _rewind(ui, {})


@command("redo", "Bring back what was undone", keys=("alt+r",))
async def redo(ui: Interface, _: str) -> None:
    preview = await ui.conversation.call("POST", "redo", "preview", body={})
    if (choices := await choose_files(ui, "redo", preview)) is not None:
        returned = await _draft_of(ui, ui.conversation.session.get("revert", {}))
        done = await ui.conversation.call("POST", "redo", body=choices)
        _withdraw(ui, returned)
        await tell(ui, "Redone", done)


@command("timeline", "Rewind files, conversation or both to a prompt", aliases=("rewind",))
async def timeline(ui: Interface, _: str) -> None:
    async def preview(entry: TimelineEntry) -> Render:
        body = {"messageID": entry["messageID"]}
        return partial(preview_lines, await ui.conversation.call("POST", "revert", "preview", body=body))

    if not (prompts := await prompt_options(ui)):
        raise ClientError("There is no prompt to go back to.")
    ways = [
        Option((True, True), "Files and conversation"),
        Option((True, False), "Files only", "the conversation stays"),
        Option((False, True), "Conversation only", "the files stay"),
    ]
    chosen = await browse(ui, Listing("Go back to before…", prompts, preview, {"enter": "rewind"}, rows=16))
    if chosen and (way := await ui.pick("Rewind", ways)):
        await _rewind(ui, {"messageID": chosen[0]["messageID"], "files": way[0], "conversation": way[1]})


@on("session.shell.ended")
async def show_hidden_command(ui: Interface, data: Json) -> None:
    """While an undo is staged, a `!` command lands among the hidden messages."""
    conversation = ui.conversation
    message = conversation.transcript.by_id.get(data["shell"]["metadata"].get("messageID"))
    if message and "messageID" in conversation.session.get("revert", {}):
        await ui.show_whole("Run on the undone files", message)


@panel
def staged(ui: Interface, width: int) -> list[Line]:
    if not (revert := ui.conversation.session.get("revert")):
        return []
    left = [("◂ ", "accent"), ("Undone", "bright"), (f" · {tally(revert)}", "muted")]  # type: ignore[arg-type]
    return [row(left, width, hints((ui.key_of("undo"), "further"), (ui.key_of("redo") or "/redo", "redo")))]


async def prompt_options(ui: Interface) -> list[Option[TimelineEntry]]:
    """The latest first."""
    options = []
    for entry in reversed(await ui.conversation.call("GET", "timeline")):
        text = as_typed(ui.conversation.transcript.by_id.get(entry["messageID"], entry))
        notes = ["undone"] * entry["undone"] + [counted(entry["files"], "file")] * bool(entry["files"])
        options.append(Option(entry, " ".join(text[:300].split()), note=" · ".join([*notes, age(entry["created"])])))
    return options


async def tell(ui: Interface, title: str, outcome: Preview) -> None:
    """A page would cover the full screen, so there it is kept for what stays as it was."""
    if needs_telling(outcome) or not isinstance(ui, FullScreen):
        await ui.page(f"{title}: {tally(outcome)}", partial(outcome_lines, outcome))
    elif "keep" not in outcome:  # An undo has its panel.
        ui.notify(f"{title}: {tally(outcome)}.")


async def _rewind(ui: Interface, request: Json) -> None:
    conversation = ui.conversation
    preview = await conversation.call("POST", "revert", "preview", body=request)
    if conversation.running:  # The user must see what its last command changed, too.
        await _stop(ui)
        preview = await conversation.call("POST", "revert", "preview", body=request)
    if (choices := await choose_files(ui, "undo", preview)) is None:
        return
    earlier = await _draft_of(ui, conversation.session.get("revert", {}))
    body = {"messageID": preview.get("messageID"), **request, **choices}
    revert = await conversation.call("POST", "revert", "stage", body=body)
    if request.get("conversation", True):
        _withdraw(ui, earlier)
        _put_back(ui, await _draft_of(ui, revert), revert["prompt"]["files"])
    await tell(ui, "Undone", revert)


async def _stop(ui: Interface) -> None:
    if ui.conversation.transcript.inbox:
        raise ClientError("Messages are waiting in this session. Take them back or let them run, then undo.")
    await ui.conversation.call("POST", "interrupt")
    for _ in range(STOP_SECONDS * 20):
        if not ui.conversation.running:
            return
        await asyncio.sleep(0.05)
    raise ClientError("The turn has not stopped yet, so nothing was undone. Try again once it has.")


async def _draft_of(ui: Interface, revert: Json) -> str:
    """The undone prompt as it was typed, with a mention of each file that it came with."""
    if "messageID" not in revert:
        return ""
    message = await ui.conversation.call("GET", "message", revert["messageID"])
    text = as_typed(message)
    if text != message["text"]:
        return text
    named = [file["name"] for file in message.get("files", []) if file["source"]["type"] == "uri"]
    return " ".join([text, *(mention(name) for name in named if name.partition("#")[0] not in text)])


def _withdraw(ui: Interface, text: str) -> None:
    if text and ui.draft.rstrip() == text:
        ui.draft = ""


def _put_back(ui: Interface, text: str, files: list[Json]) -> None:
    ui.put_back(text)
    if pasted := [file["name"] for file in files if file["source"]["type"] != "uri"]:
        ui.notify(f"Not from a file, so not in the draft: {', '.join(pasted)}", error=True)
