"""`noircode [DIR]`"""

from pathlib import Path
from typing import Annotated
lazy from difflib import get_close_matches

from typer import Argument

from noircode.cli import options
from noircode.cli.commands import COMMANDS
from noircode.client.api import Client
from noircode.client.errors import ClientError
from noircode.client.sessions import Choice
lazy from noircode.tui.launch import farewell, launch

Directory = Annotated[Path | None, Argument(metavar="[DIR]", help="The folder to work in; by default, this one.")]


def client_in(directory: Path | None) -> Client:
    if directory and not directory.is_dir():
        nearest = get_close_matches(str(directory), COMMANDS, 1)
        advice = f"Did you mean `noircode {nearest[0]}`?" if nearest else "`noircode --help` lists the commands."
        if " " in str(directory):
            advice = "To send it as a prompt, put `run` before it."
        raise ClientError(f"{str(directory)!r} is neither a folder nor a command. {advice}")
    return Client((directory or Path.cwd()).resolve())


def tui(
    directory: Directory = None,
    resume: options.Resume = False,
    session: options.SessionId = None,
    model: options.Model = None,
    agent: options.Agent = None,
    auto: options.Auto = False,
) -> None:
    """Open the full-screen interface."""
    farewell(launch("full", client_in(directory), Choice(resume, session, model, agent, auto)))
