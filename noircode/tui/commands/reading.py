"""Move through the transcript, search it and copy from it."""

from itertools import islice
from typing import TYPE_CHECKING

from noircode.client.errors import ClientError
from noircode.client.figures import age
from noircode.client.search import matches
from noircode.client.threads import in_thread
from noircode.protocol.text import printable
from noircode.protocol.transcript import text_of
from noircode.tui.clipboard import copy
from noircode.tui.commands import command
from noircode.tui.fullscreen import FullScreen
from noircode.tui.interface import Interface
from noircode.tui.options import Option

if TYPE_CHECKING:
    from noircode.protocol.messages import Message

MATCHES = 200


@command("page-up", "Scroll up", keys=("pageup",), listed=False, only=FullScreen)
def page_up(ui: FullScreen, _: str) -> None:
    ui.scroll(-max(ui.viewport.height - 2, 1))


@command("page-down", "Scroll down", keys=("pagedown",), listed=False, only=FullScreen)
def page_down(ui: FullScreen, _: str) -> None:
    ui.scroll(max(ui.viewport.height - 2, 1))


@command("top", "Scroll to the start", keys=("ctrl+home",), listed=False, only=FullScreen)
async def top(ui: FullScreen, _: str) -> None:
    await ui.conversation.load_all()
    ui.viewport.go_to_start()


@command(
    "follow",
    "Scroll to the end, and follow",
    keys=("end", "ctrl+end"),
    listed=False,
    only=FullScreen,
    when=lambda ui: ui.viewport.top or ui.viewport.sought,
)
def follow(ui: FullScreen, _: str) -> None:
    ui.viewport.top, ui.viewport.sought = None, ""


@command("details", "Open or fold every call and thought", keys=("ctrl+o",))
def details(ui: Interface, _: str) -> None:
    ui.layout.toggle_all()
    if not isinstance(ui, FullScreen):
        ui.notify(f"From now on, calls and thoughts are {'shown in full' if ui.layout.details else 'folded'}.")


@command("find", "Find in the transcript", keys=("ctrl+f",), argument="[TEXT]")
async def find(ui: Interface, text: str) -> None:
    async def search(query: str) -> list[Option[tuple[Message, str]]]:
        if not query:
            return []
        await ui.conversation.load_all()
        messages = ui.conversation.visible()
        found = await in_thread(lambda: list(islice(matches(messages, query), MATCHES)))
        return [Option((message, query), line, note=age(message["time"]["created"])) for message, line in found]

    if chosen := await ui.pick("Find", search, text):
        await ui.reveal(*chosen)


@command("copy", "Copy the last answer", keys=("ctrl+t",))
async def copy_answer(ui: Interface, _: str) -> None:
    await copy(ui, _last_answer(ui))


@command("save", "Save the last answer to a new file", argument="FILE")
def save(ui: Interface, name: str) -> None:
    if not name:
        raise ClientError("Name the file, as in /save answer.md")
    ui.save(name, _last_answer(ui))


def _last_answer(ui: Interface) -> str:
    answers = (text_of(message) for message in reversed(ui.conversation.visible()) if message["type"] == "assistant")
    if answer := next(filter(str.strip, answers), ""):
        return printable(answer).strip("\n")
    raise ClientError("There is no answer yet.")
