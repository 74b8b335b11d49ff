"""Changed files, and what an undo or redo does to them."""

from typing import TYPE_CHECKING

from noircode.client.figures import counted
from noircode.tui.render.code import diff_lines
from noircode.tui.render.lines import BLANK, Line, Span, prose, row, wrap

if TYPE_CHECKING:
    from noircode.protocol.undo import ChangedFile, Preview, RevertFile

LISTED = 30  # of the files that simply go back. Each of the others is always named.
PREVIEW_LINES = 40
_LEFT = {"conflict": "conflict, left as it is", "skipped": "not restored", "kept": "kept as it is"}


def in_doubt(file: RevertFile) -> bool:
    return file["action"] == "conflict" or (bool(file.get("shared")) and file["action"] not in _LEFT)


def restored(preview: Preview) -> list[RevertFile]:
    return [file for file in preview["files"] if file["action"] not in _LEFT]


def needs_telling(preview: Preview) -> bool:
    return bool(preview["notes"]) or any(file["action"] in ("conflict", "skipped") for file in preview["files"])


def tally(preview: Preview) -> str:
    done = len(restored(preview))
    left = len(preview["files"]) - done
    return (f"{counted(done, 'file')} restored" if done else "no file changed") + f", {left:,} left" * bool(left)


def line_counts(file: ChangedFile) -> list[Span]:
    counts = [(f" +{file['additions']}", "good"), (f" −{file['deletions']}", "bad")]
    return [(text, role) for text, role in counts if text[2:] != "0"]


def patch_lines(file: ChangedFile, width: int, limit: int | None = None) -> list[Line]:
    reason = prose(file["reason"], width, "warn") if "reason" in file else []
    lines = diff_lines(file["patch"], width, file["file"], limit)
    absent = "There are too many changes to show this one." if file.get("more") else "It has no lines to show."
    return [*reason, *lines] or prose(absent, width, "faint")


def outcome_lines(preview: Preview, width: int) -> list[Line]:
    """What stays as it is comes first."""
    lines: list[Line] = []
    for file in preview["files"]:
        if fate := _LEFT.get(file["action"]):
            why = f": {file['reason']}" if "reason" in file else ""
            lines += wrap([(file["file"], "bright"), (f"  {fate}", "warn"), (why, "muted")], width, [("▲ ", "warn")])
    for note in preview["notes"]:
        lines += wrap([(note, "muted")], width, [("▲ ", "warn")])
    done = restored(preview)
    for file in done[:LISTED]:
        fate = "  removed" if file["status"] == "deleted" else "  merged" if file["action"] == "merge" else ""
        lines += wrap([(file["file"], ""), (f"{fate} ", "faint"), *line_counts(file)], width, [("◂ ", "good")])
    if len(done) > LISTED:
        lines += prose(f"  … {counted(len(done) - LISTED, 'more file')}", width, "faint")
    return lines or prose("No file changes.", width, "faint")


def preview_lines(preview: Preview, width: int) -> list[Line]:
    lines = outcome_lines(preview, width)
    for file in preview["files"][:LISTED]:
        if file["patch"]:
            lines += [BLANK, row([(file["file"], "bold")], width), *patch_lines(file, width, PREVIEW_LINES)]
    return lines
