"""`noircode service`"""

import sys
import time
from collections import deque
from typing import Annotated

from typer import Exit, Option

from noircode.cli.commands import new_app
from noircode.client.api import Client, version_mismatch
from noircode.client.service import stop_service
from noircode.config.paths import log_file
from noircode.config.service import running_service
from noircode.protocol.text import printable

app = new_app()


@app.callback()
def service() -> None:
    """Control the background server. Other commands start it by themselves."""


@app.command()
def start() -> None:
    """Start it, unless it is running."""
    Client().get("/api/info")
    status()


@app.command()
def stop() -> None:
    """Stop it. Unfinished turns go on at the next start, and an open interface starts it again at once."""
    print("Stopped." if stop_service() else "Not running.")


@app.command()
def restart() -> None:
    """Stop it and start it again."""
    stop_service()
    start()


@app.command()
def status() -> None:
    """Say whether it is running; exit with 1 if not."""
    found = running_service()
    if found is None:
        print("Not running.")
        raise Exit(1)
    print(f"Running at {found.url} (pid {found.pid}, version {found.version}).")
    if mismatch := version_mismatch(found):
        print(mismatch)


@app.command()
def logs(
    lines: Annotated[int, Option("-n", "--lines", min=0, help="How many lines to show.")] = 100,
    follow: Annotated[bool, Option("-f", "--follow", help="Keep showing new lines.")] = False,
) -> None:
    """Show the end of its log."""
    if not log_file().exists():
        print("The log is empty.")
        return
    with log_file().open(encoding="utf-8", errors="replace") as log:
        sys.stdout.write(printable("".join(deque(log, lines))))
        while follow:
            print(printable(log.read()), end="", flush=True)
            time.sleep(0.2)
