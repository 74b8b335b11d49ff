"""`noircode demo`"""

import os
import sys
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from noircode.cli.commands import new_app
lazy from noircode.client.api import Client
lazy from noircode.client.service import start_server
lazy from noircode.client.sessions import Choice
lazy from noircode.config.paths import config_file
lazy from noircode.config.private import write_private
lazy from noircode.testing.demo import PROMPT, config_for, tour, write_project
lazy from noircode.tui.launch import launch

app = new_app()


@app.command()
def demo() -> None:
    """Take a one-minute tour with a scripted model. It needs no key and leaves nothing behind."""
    with TemporaryDirectory(prefix="noircode-demo-") as folder, tour() as model:
        home = Path(folder).resolve()
        _move_into(home)
        write_private(config_file(), config_for(model))
        write_project(project := home / "night-cab")
        service, server = start_server(private=True)
        with server:  # Leaving closes its stdin, and waits for it.
            launch("full", Client(project, service), Choice(), PROMPT)
    print("That was a scripted model. `noircode auth login` sets up a real one; then run `noircode` in a project.")


def _move_into(home: Path) -> None:
    """So that neither this process nor its server touches the user's own config, keys or sessions."""
    for name in [name for name in os.environ if name.startswith("XDG_") and name.endswith("_HOME")]:
        del os.environ[name]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    os.environ.update(HOME=str(home), NOIRCODE_OFFLINE="1", PATH=path)
