"""`noircode run`"""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Exit, Option

from noircode.cli import options
from noircode.cli.commands import new_app
from noircode.cli.report import JsonReport, Report, TextReport
from noircode.cli.stdin import piped_input
from noircode.client.api import Client
from noircode.client.errors import ClientError
from noircode.client.feed import Feed
from noircode.client.service import start_server
from noircode.client.sessions import Choice, create_session, existing_session
from noircode.protocol.ids import new_id
from noircode.protocol.text import printable

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Rule

app = new_app()


@app.command()
def run(
    message: Annotated[list[str] | None, Argument(help="The prompt. Piped input joins it.")] = None,
    resume: options.Resume = False,
    session: options.SessionId = None,
    model: options.Model = None,
    agent: options.Agent = None,
    auto: options.Auto = False,
    file: Annotated[list[Path] | None, Option("-f", "--file", exists=True, help="Attach a file.")] = None,
    format: Annotated[Literal["text", "json"], Option(help="json is one event a line, then the result.")] = "text",
    timeout: Annotated[float | None, Option(min=0.001, max=1e9, metavar="SECONDS", help="Limit the turn.")] = None,
    max_steps: Annotated[int | None, Option(min=1, help="Limit the model's steps.")] = None,
    budget: Annotated[float | None, Option(min=1e-6, metavar="USD", help="Cap what the session spends.")] = None,
    allow: Annotated[list[str] | None, Option(metavar="ACTION:RESOURCE", help="Such as 'shell:pytest *'.")] = None,
    standalone: Annotated[bool, Option("--standalone", help="Use a private server that ends with this run.")] = False,
    no_stdin: Annotated[bool, Option("--no-stdin", help="Do not read standard input.")] = False,
) -> None:
    """Run one prompt without an interface.

    Exits with 0 when done, 1 on failure, 2 on a usage or config error, 3 if something was refused for want of
    approval, and 130 if interrupted.
    """
    limits = {"maxSteps": max_steps, "timeoutMs": timeout and round(timeout * 1000), "budget": budget}
    chosen = {"auto": auto, "unattended": True, "allow": [_rule(text) for text in allow or []]}
    prompt = {
        "text": "\n\n".join(filter(None, [" ".join(message or []), "" if no_stdin else piped_input()])),
        "files": [{"uri": path.absolute().as_uri(), "name": str(path)} for path in file or []],
        "delivery": "queue",
        "options": chosen | {name: value for name, value in limits.items() if value},
    }
    report = JsonReport() if format == "json" else TextReport()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if not (str(prompt["text"]).strip() or file):
            raise ClientError('Give a prompt, as in: noircode run "fix the failing test"')
        with _connected(standalone) as client:
            _run_turn(client, Choice(resume, session, model, agent, auto), prompt, report)
    except KeyboardInterrupt:
        report.outcome = "interrupted"  # The server stops the turn when our stream closes.
    except ClientError as error:
        report.outcome, report.error = "failed", {"type": "config" if error.usage else "server", "message": str(error)}
    report.finish()
    raise Exit(report.exit_code)


def _rule(text: str) -> Rule:
    action, colon, resource = text.partition(":")
    if not (action and colon and resource):
        raise BadParameter(f"write ACTION:RESOURCE, such as 'shell:pytest *', not {text!r}", param_hint="--allow")
    return {"action": action, "resource": resource, "effect": "allow"}


@contextmanager
def _connected(standalone: bool) -> Iterator[Client]:
    if not standalone:
        yield Client(Path.cwd())
        return
    service, process = start_server(private=True)
    with process:  # Leaving closes its stdin, and waits for it.
        yield Client(Path.cwd(), service)


def _run_turn(client: Client, choice: Choice, prompt: Json, report: Report) -> None:
    session = existing_session(client, choice) or create_session(client, choice)
    report.session_id, report.item_id = session["id"], new_id("msg")
    warnings = client.get("/api/location", {"location[directory]": session["location"]["directory"]})["warnings"]
    if session["status"] == "running":
        warnings.append("This session is busy; the prompt runs when its turn ends.")
    for warning in filter(None, [client.warning, *warnings]):
        print(f"noircode: {printable(warning)}", file=sys.stderr)
    sent = False
    for events in Feed(client, session["id"], owner=report.item_id):
        if not sent:
            client.submit(session["id"], "prompt", id=report.item_id, **prompt)
            sent = True
        for event in events:
            report.take(event)
            if report.outcome:
                return
        sys.stdout.flush()
        sys.stderr.flush()
