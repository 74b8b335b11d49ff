"""`noircode desktop`"""

import os
import signal
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode, urljoin

from typer import Argument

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
        install = "pip install 'noircode[desktop]'"
        fail(f"The desktop window needs an extra: {install}. `noircode pair` opens the same page in a browser.", 2)
    if _ON_LINUX and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        fail("There is no display for a window. `noircode pair` opens the same page in a browser.", 2)


def _keep_service_up(client: Client) -> None:
    """A page cannot start a server that has died; a feed does."""
    with suppress(ClientError):
        for _ in Feed(client, "none"):
            pass


def _show(link: str, directory: Path) -> None:
    import webview
    from webview.menu import Menu, MenuAction

    def open_folder() -> None:
        for chosen in window.create_file_dialog(webview.FileDialog.FOLDER, str(directory)) or ():
            window.load_url(urljoin(link, f"/?{urlencode({'directory': chosen})}"))

    url = f"{link}?{urlencode({'directory': directory})}"
    created = webview.create_window(
        "NoirCode", url, width=1280, height=840, min_size=(390, 480), background_color="#0e0e10", text_select=True
    )
    assert created
    window = created
    menu = Menu("File", [MenuAction("Open Folder…", open_folder), MenuAction("Close", window.destroy)])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would not run while the toolkit waits.
    webview.start(gui="qt" if _ON_LINUX else None, menu=[menu])
