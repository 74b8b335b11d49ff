"""What the session or one turn changed, file by file."""

from functools import partial
from typing import TYPE_CHECKING

from noircode.client.figures import counted
from noircode.tui.commands import command
from noircode.tui.commands.undo import prompt_options, tell
from noircode.tui.interface import Interface
from noircode.tui.options import Option
lazy from noircode.tui.render.changes import line_counts, patch_lines
lazy from noircode.tui.widgets.browser import Listing, browse

if TYPE_CHECKING:
    from noircode.protocol.undo import ChangedFile
    from noircode.tui.widgets.browser import Render

_ACTIONS = {"ctrl+r": "revert", "ctrl+t": "turn"}


@command("diff", "Show what the session or one turn changed", argument="[turn]", aliases=("changes",))
async def diff(ui: Interface, argument: str) -> None:
    async def preview(file: ChangedFile) -> Render:
        if file.get("more"):
            file = [file, *await ui.conversation.call("GET", "diff", query={"from": turn, "file": file["file"]})][-1]
        return partial(patch_lines, file)

    span = await _choose_span(ui) if argument else ("", "this session")
    while span:
        turn, name = span[0] or None, span[1]
        if not (files := await ui.conversation.call("GET", "diff", query={"from": turn})):
            return ui.notify(f"No file was changed in {name}.")
        title = f"{counted(len(files), 'file')} changed in {name}"
        if not (chosen := await browse(ui, Listing(title, list(map(_option, files)), preview, _ACTIONS, rows=16))):
            break
        if chosen[1] == "turn":
            span = await _choose_span(ui) or span
        elif await _revert(ui, chosen[0], turn):
            break
    return None


def _option(file: ChangedFile) -> Option[ChangedFile]:
    status = "" if file["status"] == "modified" else file["status"]
    return Option(file, file["file"], status, "".join(text for text, _ in line_counts(file)).strip(), "muted")


async def _choose_span(ui: Interface) -> tuple[str, str] | None:
    """A prompt's id, or none for the whole session, and what to call it."""
    turns = [
        Option(
            (turn.value["messageID"], f"“{turn.label[:40]}{'…' * (len(turn.label) > 40)}”"), turn.label, note=turn.note
        )
        for turn in await prompt_options(ui)
    ]
    return await ui.pick("Changes of", [Option(("", "this session"), "The whole session"), *turns])


async def _revert(ui: Interface, file: ChangedFile, turn: str | None) -> bool:
    name = file["file"]
    doubt = " It changed during a long command, so you may have saved it yourself." * file.get("shared", False)
    if not await ui.confirm(f"Revert {name}?{doubt}", "Revert"):
        return False
    body = {"file": name, **({"messageID": turn} if turn else {})}
    revert = await ui.conversation.call("POST", "revert", "file", body=body)
    conflict = any(other["file"] == name and other["action"] == "conflict" for other in revert["files"])
    if conflict and await ui.confirm(f"{name} conflicts with a later change. /redo can bring that back.", "Overwrite"):
        revert = await ui.conversation.call("POST", "revert", "file", body={**body, "overwrite": True})
    await tell(ui, "Reverted", revert)
    return True
