"""The `noircode` command. Each subcommand imports what it needs when it runs."""

import gc
import os
import sys
from typing import NoReturn

from noircode.protocol.imports import import_lazily
lazy from noircode.cli.commands import dispatch
lazy from noircode.client.errors import ClientError
lazy from noircode.protocol.text import printable


def fail(message: str, code: int = 1) -> NoReturn:
    print(f"noircode: {printable(message)}", file=sys.stderr)
    sys.exit(code)


def main() -> None:
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    import_lazily("typer")
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            stream.reconfigure(errors="replace")
        else:  # It was closed before we started.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    try:
        os.getcwd()
    except FileNotFoundError:
        fail("The current folder no longer exists. Change to one that does.", 2)
    try:
        dispatch(sys.argv[1:])
    except ClientError as error:
        fail(str(error), 2 if error.usage else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        fail(f"{error.filename or 'Error'}: {error.strerror or error}")
