"""`noircode config`. It works without the server, which a broken config may keep from starting."""

import json
import sys
from pathlib import Path

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.protocol.text import printable

app = new_app()


@app.callback()
def config() -> None:
    """Find and check the settings."""


@app.command()
def path() -> None:
    """Print the path of your own config file."""
    from noircode.config.paths import config_file

    print(config_file())


@app.command()
def schema() -> None:
    """Print the JSON Schema of noircode.toml, for editors."""
    from noircode.config.schema import Config

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | Config.model_json_schema(), indent=2))


@app.command()
def check() -> None:
    """Read the settings that apply here. Exits with 2 if any is wrong."""
    from noircode.config.load import load_settings
    from noircode.config.section import ConfigError

    try:
        settings = load_settings(Path.cwd())
    except ConfigError as error:
        fail(str(error), 2)
    for warning in settings.warnings:
        print(printable(f"warning: {warning}"), file=sys.stderr)
    print(printable("\n".join(f"Read {file}" for file in settings.files)) or "There is no config file; defaults apply.")
