"""Start an interface. The server is asked for the first screen while Textual is still being imported."""

import gc
import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Literal
lazy import asyncio
lazy import logging

from noircode.client.api import Client
from noircode.client.errors import ClientError
from noircode.client.opening import Opening, fetch_opening
from noircode.client.sessions import Choice
from noircode.client.threads import begin
from noircode.config.paths import state_folder
from noircode.config.private import private_folder
from noircode.protocol.imports import import_lazily
from noircode.tui.terminal import emit
lazy from noircode.tui.app import NoirApp
lazy from noircode.tui.mini import Mini
lazy from noircode.tui.plain import Plain
lazy from noircode.tui.settings import load_settings

if TYPE_CHECKING:
    from noircode.tui.interface import Interface

Kind = Literal["full", "mini", "plain"]
_KEYBOARD = ("asyncio", "rich.console", "textual.drivers.linux_driver")
_LIBRARIES = {"full": (*_KEYBOARD, "textual.app", "textual.screen", "textual.widget"), "mini": _KEYBOARD, "plain": ()}


def launch(kind: Kind, client: Client, choice: Choice, draft: str = "") -> Interface:
    """Returns once the user has left."""
    if kind != "plain" and not (sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"):
        raise ClientError("This needs a terminal. Use `noircode run` in scripts, or `noircode mini --plain`.")
    gc.disable()  # Imports make many objects and no garbage.
    with nullcontext() if kind == "plain" else _title_kept():
        ui = _run(kind, client, choice, begin(fetch_opening, client, choice), draft)
    if ui.failure:
        raise ui.failure
    return ui


@contextmanager
def _title_kept() -> Iterator[None]:
    emit("\x1b[22;0t")
    try:
        yield
    finally:
        emit("\x1b[23;0t")


def farewell(ui: Interface) -> None:
    if session_id := ui.conversation.id:
        going_on = "The turn goes on. " if ui.conversation.running else ""
        print(f"{going_on}To come back: noircode -s {session_id}", flush=True)


def _run(kind: Kind, client: Client, choice: Choice, opening: Future[Opening], draft: str) -> Interface:
    import_lazily(*_LIBRARIES[kind])
    settings = load_settings()
    if kind == "full":
        app = NoirApp(client, choice, settings, opening)
        app.ui.composer.set(draft)
        _loaded()
        app.run(mouse=settings.mouse)
        return app.ui
    ui = (Mini if kind == "mini" else Plain)(client, choice, settings)
    _loaded()
    asyncio.run(ui.run(opening))
    return ui


def _loaded() -> None:
    """Faults go to a file, since the terminal is taken."""
    log = private_folder(state_folder()) / "tui.log"
    logging.basicConfig(handlers=[logging.FileHandler(log, delay=True)], format="%(asctime)s %(message)s")
    gc.freeze()
    gc.enable()
