"""`noircode desktop`"""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode, urljoin

from typer import Argument
lazy import webview
lazy from webview.menu import Menu, MenuAction

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.client.api import Client
from noircode.client.errors import ClientError
from noircode.client.feed import Feed

app = new_app()
_ON_LINUX = sys.platform == "linux"


@app.command()
def desktop(
    directory: Annotated[Path, Argument(metavar="[DIR]", exists=True, file_okay=False, resolve_path=True)] = Path(),
) -> None:
    """Open NoirCode in a window of its own."""
    _check_setup()
    client = Client(directory)
    link = client.post("/api/pair", {"name": "Desktop window"})
    threading.Thread(target=_keep_service_up, args=(client,), daemon=True).start()
    try:
        _show(link["url"], directory)
    finally:
        with suppress(ClientError):
            client.call("DELETE", f"/api/pair/device/{link['id']}")


def _check_setup() -> None:
    if not find_spec("webview") or (_ON_LINUX and not find_spec("qtpy")):
        install = f"{sys.executable} -m pip install 'noircode[desktop]'"  # This pip has NoirCode already.
        fail(f"The desktop window needs an extra: {install}. `noircode pair` opens the same page in a browser.", 2)
    if _ON_LINUX and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        fail("There is no display for a window. `noircode pair` opens the same page in a browser.", 2)


def _keep_service_up(client: Client) -> None:
    """A page cannot start a server that has died; a feed does."""
    with suppress(ClientError):
        for _ in Feed(client, "none"):
            pass


def _show(link: str, directory: Path) -> None:
    def open_folder() -> None:
        for chosen in window.create_file_dialog(webview.FileDialog.FOLDER, str(directory)) or ():
            window.load_url(urljoin(link, f"/?{urlencode({'directory': chosen})}"))

    url = f"{link}?{urlencode({'directory': directory})}"
    created = webview.create_window("NoirCode", url, width=1280, height=840, min_size=(390, 480), text_select=True)
    assert created
    window = created
    if _ON_LINUX:
        window.events.before_show += _use_system_colours
    _on_signal(window.destroy)
    menu = Menu("File", [MenuAction("Open Folder…", open_folder), MenuAction("Close", window.destroy)])
    webview.start(gui="qt" if _ON_LINUX else None, menu=[menu])


def _use_system_colours(window: Any) -> None:
    """pywebview paints Qt's menu bar white, even where the system's text is too."""
    window.native.setPalette(type(window.native.palette())())


def _on_signal(close: Callable[[], None]) -> None:
    """In a thread, since Python runs no handler while the toolkit waits."""

    def wait() -> None:
        os.read(reading, 1)
        close()

    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=wait, daemon=True).start()
