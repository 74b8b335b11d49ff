"""Before an undo or redo touches files, let the user decide those that may hold their own work."""

from functools import partial
from typing import TYPE_CHECKING, Any

from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.changes import in_doubt, patch_lines
from noircode.tui.widgets.browser import Listing, Render, browse

if TYPE_CHECKING:
    from noircode.protocol.undo import Preview, RevertFile

_SHARED = "Some changed during a long command, so you may have saved them yourself."
_NOTES_SHOWN = 2
_CONFLICT = "A conflict is left alone unless you overwrite it."


async def choose_files(ui: Interface, verb: str, preview: Preview) -> dict[str, list[str]] | None:
    """The request's `keep` and `overwrite`, or None to do nothing. It asks only if something is in doubt."""
    files, notes = preview["files"], preview["notes"]
    switched: set[str] = set()

    def option(file: RevertFile) -> Option[RevertFile]:
        return _option(file, file["file"] in switched, verb)

    def switch(file: RevertFile) -> Option[RevertFile]:
        switched.symmetric_difference_update({file["file"]} if _is_open(file) else ())
        return option(file)

    if any(map(in_doubt, files)) or (files and notes):
        files = sorted(files, key=lambda file: (not in_doubt(file), not file.get("shared")))
        about = [_SHARED] * any(file.get("shared") for file in files)
        about += [_CONFLICT] * any(file["action"] == "conflict" for file in files)
        about += notes[:_NOTES_SHOWN]
        title = f"{verb.capitalize()} these changes?"
        if isinstance(ui, Desk):
            listing = Listing(title, list(map(option, files)), _preview, {"enter": verb}, " ".join(about), switch)
            if not await browse(ui, listing):
                return None
        else:
            title = " ".join([title, *about, "A file's number changes what happens to it."])
            while True:
                rows: list[Option[Any]] = [Option(None, f"Go on and {verb}"), *map(option, files)]
                if not (chosen := await ui.choose(title, rows, {"": "show"})):
                    return None
                if not (file := chosen[0]):
                    break
                if chosen[1]:
                    await ui.page(file["file"], await _preview(file))
                else:
                    switch(file)
    conflicts = {file["file"] for file in files if file["action"] == "conflict"}
    return {"keep": sorted(switched - conflicts), "overwrite": sorted(switched & conflicts)}


def _is_open(file: RevertFile) -> bool:
    return file["action"] not in ("skipped", "kept")


def _option(file: RevertFile, switched: bool, verb: str) -> Option[RevertFile]:
    conflict = file["action"] == "conflict"
    detail = "conflict" if conflict else "perhaps yours" if file.get("shared") else ""
    if not _is_open(file):
        fate, role = "kept" if file["action"] == "kept" else "cannot be restored", "faint"
    elif conflict != switched:
        fate, role = "keep as it is", "warn"
    elif conflict:
        fate, role = "overwrite", "bad"
    else:
        fate, role = {"restore": f"{verb} the change", "merge": "merge"}[file["action"]], "good"
        fate = "remove" if file["status"] == "deleted" else fate
    return Option(file, file["file"], detail, fate, role)


async def _preview(file: RevertFile) -> Render:
    return partial(patch_lines, file)
