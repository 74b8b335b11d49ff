"""`noircode serve`"""

from typing import Annotated

from typer import Option

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.config.paths import service_file
lazy from noircode.server import main
lazy from noircode.server.logs import log_to_stderr

app = new_app()


@app.command()
def serve(port: Annotated[int | None, Option(min=1, max=65535, help="By default, the last one used.")] = None) -> None:
    """Run the server in the foreground, on loopback."""
    log_to_stderr()
    try:
        main.serve(lambda s: print(f"Listening on {s.url}. The password is in {service_file()}.", flush=True), port)
    except main.CannotServe as error:
        fail(str(error))
