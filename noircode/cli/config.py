"""`noircode config`. It works without the server, which a broken config may keep from starting."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING
lazy import shutil

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.protocol.text import printable
lazy from noircode.agent.extensions.setup import gather
lazy from noircode.config.cached import Watched
lazy from noircode.config.load import load_settings
lazy from noircode.config.paths import config_file
lazy from noircode.config.schema import Config
lazy from noircode.config.section import ConfigError
lazy from noircode.tui import commands
lazy from noircode.tui.discovery import discover
lazy from noircode.tui.settings import load_settings as load_tui_settings

if TYPE_CHECKING:
    from noircode.config.load import Settings

app = new_app()


@app.callback()
def config() -> None:
    """Find and check the settings."""


@app.command()
def path() -> None:
    """Print the path of your own config file."""
    print(config_file())


@app.command()
def schema() -> None:
    """Print the JSON Schema of noircode.toml, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | Config.model_json_schema(), indent=2))


@app.command()
def check() -> None:
    """Read the settings that apply here. Exits with 2 if any is wrong."""
    try:
        settings = load_settings(Path.cwd())
    except ConfigError as error:
        fail(str(error), 2)
    for warning in all_warnings(settings):
        print(printable(f"warning: {warning}"), file=sys.stderr)
    print(printable("\n".join(f"Read {file}" for file in settings.files)) or "There is no config file; defaults apply.")


def all_warnings(settings: Settings) -> list[str]:
    """Also those of skills, commands, agents and `[tui]`. No plugin or MCP server is run."""
    discover(commands.__name__)
    (terminal := load_tui_settings()).check_commands(commands.COMMANDS)
    programs = {name: mcp.command[0] for name, mcp in settings.config.mcp.items() if mcp.enabled and mcp.command}
    missing = [
        f"mcp.{name}: {program} is not on PATH."
        for name, program in programs.items()
        if not ({"/", "$", "\0"} & set(program) or shutil.which(program))
    ]
    return [*gather(Path.cwd(), settings, [], Watched()).settings.warnings, *terminal.warnings, *missing]
