"""The table of commands. Each is the `app` of the module with its name, or for a quick one its function."""

import os
from collections.abc import Callable
from importlib import import_module

import typer

from noircode import __version__
from noircode.cli.plain_arguments import plain_arguments

COMMANDS = (
    *("tui", "mini", "run", "demo", "pair", "desktop", "acp"),
    *("session", "stats", "models", "auth", "mcp", "trust", "permissions", "config", "doctor"),
    *("service", "serve", "api", "worker"),
)
QUICK = ("tui", "mini", "run")  # those that people wait for
_ABOUT_NOIRCODE = ("--help", "-h", "--version", "--install-completion", "--show-completion")
HELP = """A coding agent that never loses your work.

`noircode [DIR]` opens the full-screen interface; `noircode tui --help` lists its options."""


def new_app() -> typer.Typer:
    """With one command it is that command; with more, a group."""
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _quick(name: str) -> Callable[..., None]:
    command: Callable[..., None] = getattr(import_module(f"noircode.cli.{name}"), name)
    return command


def load(name: str) -> typer.Typer:
    if name in QUICK:
        (app := new_app()).command()(_quick(name))
    else:
        app = import_module(f"noircode.cli.{name}").app
    return app


def dispatch(arguments: list[str]) -> None:
    first = arguments[0] if arguments else ""
    if first in _ABOUT_NOIRCODE or "_NOIRCODE_COMPLETE" in os.environ:
        _everything()(arguments, prog_name="noircode")
    elif first in COMMANDS:
        _call(first, arguments[1:], f"noircode {first}")
    else:
        _call("tui", arguments, "noircode")


def _call(name: str, arguments: list[str], called: str) -> None:
    if name in QUICK and (keywords := plain_arguments(_quick(name), arguments)) is not None:
        _quick(name)(**keywords)
    else:
        load(name)(arguments, prog_name=called)


def _everything() -> typer.Typer:
    """The whole tree, for help and completion."""
    root = typer.Typer(help=HELP, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})

    @root.callback(invoke_without_command=True)
    def about(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
        if version:
            print(f"noircode {__version__}")

    for name in COMMANDS:
        app = load(name)
        if len(app.registered_commands) == 1 and not app.registered_callback:
            assert app.registered_commands[0].callback
            root.command(name)(app.registered_commands[0].callback)
        else:
            root.add_typer(app, name=name)
    return root
