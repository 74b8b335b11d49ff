"""Write, send and take back a prompt."""

import os
import shlex
from pathlib import Path
lazy import subprocess
lazy import tempfile

from noircode.client.errors import ClientError
from noircode.client.mentions import as_typed, mention
from noircode.client.threads import in_thread
from noircode.tui.clipboard import saved_image
from noircode.tui.commands import command
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface


@command("send", "Send; during a turn, steer it", keys=("enter",), listed=False, only=Desk)
def send(ui: Desk, _: str) -> None:
    composer = ui.composer
    if composer.text[: composer.cursor].endswith("\\"):
        composer.replace(composer.cursor - 1, composer.cursor, "\n")
    else:
        ui.send_draft("steer")


@command(
    "newline", "New line; so does \\ before Enter", keys=("ctrl+j", "shift+enter", "alt+enter"), listed=False, only=Desk
)
def newline(ui: Desk, _: str) -> None:
    ui.composer.insert("\n")


@command("queue", "Send once this turn has ended", keys=("ctrl+q",), argument="MESSAGE", sends=True)
async def queue(ui: Interface, text: str, typed: str | None = None) -> None:
    if text:
        await ui.send(text, "queue", typed)
    elif isinstance(ui, Desk):
        ui.send_draft("queue")


@command(
    "take-back",
    "Take back the last waiting message",
    keys=("up",),
    when=lambda ui: ui.conversation.transcript.inbox and not ui.draft,
)
async def take_back(ui: Interface, _: str) -> None:
    if not (waiting := list(ui.conversation.transcript.inbox.values())):
        raise ClientError("No message is waiting.")
    item, payload = waiting[-1], waiting[-1]["payload"]
    await ui.conversation.call("DELETE", "inbox", item["id"])
    texts = {"shell": f"!{payload.get('command')}", "compaction": f"/compact {payload.get('focus', '')}"}
    ui.put_back(texts.get(item["type"]) or as_typed(payload))


@command("discard", "Drop the draft", in_full=True)
def discard(ui: Interface, _: str) -> None:
    ui.draft = ""


@command("unfold", "Unfold pasted text, to edit it", keys=("ctrl+x",), listed=False, only=Desk)
def unfold(ui: Desk, _: str) -> None:
    ui.composer.unfold()


@command("attach", "Attach a file or an image from anywhere", argument="PATH")
def attach(ui: Interface, path: str) -> None:
    path = path.strip("'\"")
    if not path or not os.path.exists(ui.conversation.directory / os.path.expanduser(path)):
        raise ClientError(f"There is no file {path!r}. Write /attach and its path.")
    ui.draft = f"{ui.draft} {mention(path)} ".lstrip()


@command("paste-image", "Attach the clipboard's image", keys=("ctrl+v",), listed=False, only=Desk)
async def paste_image(ui: Desk, _: str) -> None:
    if not (path := await in_thread(saved_image)):
        raise ClientError("Found no image on the clipboard. Reading one takes wl-paste, xclip or pngpaste.")
    ui.composer.paste(path)


@command("editor", "Write the draft in $EDITOR", keys=("ctrl+g",))
def editor(ui: Interface, _: str) -> None:
    program = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="noircode-") as folder:
        (path := Path(folder, "prompt.md")).write_text(ui.draft, "utf-8")
        with ui.suspended():
            code = subprocess.call(f"{program} {shlex.quote(str(path))}", shell=True)
        if code:
            raise ClientError(f"`{program}` ended with code {code}, so the draft is unchanged. $EDITOR chooses it.")
        ui.draft = path.read_text("utf-8-sig", "replace").rstrip("\n")
