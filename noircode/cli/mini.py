"""`noircode mini`"""

from typing import Annotated

from typer import Option

from noircode.cli import options
from noircode.cli.tui import Directory, client_in
from noircode.client.sessions import Choice
lazy from noircode.tui.launch import farewell, launch


def mini(
    directory: Directory = None,
    resume: options.Resume = False,
    session: options.SessionId = None,
    model: options.Model = None,
    agent: options.Agent = None,
    auto: options.Auto = False,
    plain: Annotated[bool, Option("--plain", help="For screen readers: no colour, and nothing is redrawn.")] = False,
) -> None:
    """Open the inline interface, in the terminal's own scrollback."""
    farewell(launch("plain" if plain else "mini", client_in(directory), Choice(resume, session, model, agent, auto)))
