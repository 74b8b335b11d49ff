"""`noircode run`"""

import math
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from noircode.cli import options
from noircode.cli.inputs import attachment, piped_input, typed_text
from noircode.cli.report import JsonReport, Report, TextReport
from noircode.client.api import Client, session_path
from noircode.client.errors import ApiError, ClientError
from noircode.client.feed import Feed
from noircode.client.service import start_server
from noircode.client.sessions import Choice, create_session, existing_session, selections
from noircode.protocol.ids import new_id
from noircode.protocol.text import printable

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Rule, Session


class TimedOut(ClientError):
    usage = False


def run(
    message: Annotated[list[str] | None, Argument(help="The prompt. Piped input joins it.")] = None,
    resume: options.Resume = False,
    session: options.SessionId = None,
    model: options.Model = None,
    agent: options.Agent = None,
    auto: options.Auto = False,
    file: Annotated[list[Path] | None, Option("-f", "--file", help="Attach a file.")] = None,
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
    report = JsonReport() if format == "json" else TextReport()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if timeout and math.isnan(timeout):
            raise ClientError("--timeout must be a number of seconds.")
        limits = {"maxSteps": max_steps, "timeoutMs": timeout and round(timeout * 1000), "budget": budget}
        chosen = {"auto": auto, "unattended": True, "allow": [_rule(text) for text in allow or []]}
        prompt = {
            "text": "\n\n".join(filter(None, [typed_text(message or []), "" if no_stdin else piped_input()])),
            "files": [attachment(path) for path in file or []],
            "delivery": "queue",
            "options": chosen | {name: value for name, value in limits.items() if value},
        }
        if not (str(prompt["text"]).strip() or file):
            raise ClientError('Give a prompt, as in: noircode run "fix the failing test"')
        with _connected(standalone) as client:
            _run_turn(client, Choice(resume, session, model, agent, auto), prompt, report)
    except KeyboardInterrupt:
        report.outcome = "interrupted"  # The server stops the turn when our stream closes.
    except ClientError as error:
        report.outcome, report.error = "failed", {"type": "config" if error.usage else "server", "message": str(error)}
    report.finish()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(report.exit_code)  # Taking the interpreter apart would add a tenth to a short run.


def _rule(text: str) -> Rule:
    action, colon, resource = text.partition(":")
    if not (action and colon and resource):
        raise ClientError(f"Write --allow as ACTION:RESOURCE, such as 'shell:pytest *', not {text!r}.")
    return {"action": action, "resource": resource, "effect": "allow"}


@contextmanager
def _connected(standalone: bool) -> Iterator[Client]:
    if not standalone:
        yield Client(Path.cwd())
        return
    service, process = start_server(private=True)
    with process:  # Leaving closes its stdin, and waits for it.
        yield Client(Path.cwd(), service)


def _open(client: Client, choice: Choice, prompt: Json, session: Session | None) -> Session:
    if session:
        prompt["options"] |= selections(choice)  # Not now: another turn may be running.
    else:
        session = create_session(client, choice)
    if not Path(directory := session["location"]["directory"]).is_dir():
        raise ClientError(f"The session's folder {directory} is gone. Restore it, or start a new session.")
    warnings = client.get("/api/location", {"location[directory]": directory})["warnings"]
    if session["status"] == "running":
        state = client.get(session_path(session["id"], "state"), {"limit": 1})
        if state["permissions"] or state["forms"]:
            raise _waiting_for_someone(session["id"])
        warnings.append("This session is busy; the prompt runs when its turn ends.")
    for warning in filter(None, [client.warning, *warnings]):
        print(f"noircode: {printable(warning)}", file=sys.stderr)
    return session


def _waiting_for_someone(session_id: str) -> ClientError:
    return ClientError(f"Another turn of this session is waiting for an answer. Give it in `noircode -s {session_id}`.")


def _submit(client: Client, session: Session, item_id: str, prompt: Json) -> None:
    """`/name arguments` runs the custom command of that name, if there is one."""
    if (called := re.fullmatch(r"/(\S+)\s*(.*)", prompt["text"], re.DOTALL)) and not prompt["files"]:
        commands = client.get("/api/command", {"location[directory]": session["location"]["directory"]})
        if any(command["name"] == called[1] for command in commands):
            client.submit(session["id"], "command", id=item_id, **prompt | {"name": called[1], "text": called[2]})
            return
    client.submit(session["id"], "prompt", id=item_id, **prompt)


def _run_turn(client: Client, choice: Choice, prompt: Json, report: Report) -> None:
    def give_up_waiting(*_: object) -> None:
        if not report.begun:  # From then on the server keeps the time.
            raise TimedOut("The time limit passed while another turn of this session was running.")

    existing = existing_session(client, choice._replace(model=None, agent=None))
    session = _open(client, choice, prompt, existing)
    report.session_id, report.item_id = session["id"], new_id("msg")
    if session["status"] == "running":
        signal.signal(signal.SIGALRM, give_up_waiting)
        signal.setitimer(signal.ITIMER_REAL, prompt["options"].get("timeoutMs", 0) / 1000)
    sent = False
    for events in Feed(client, session["id"], owner=report.item_id):
        if not sent:
            try:
                _submit(client, session, report.item_id, prompt)
            except ApiError as error:
                if error.usage and not existing:  # or `--continue` would find this empty one
                    client.call("DELETE", session_path(session["id"]))
                raise
            sent = True
        for event in events:
            report.take(event)
            if report.outcome:
                return
            if event["type"] in ("permission.asked", "form.created") and not report.begun:
                raise _waiting_for_someone(session["id"])
        sys.stdout.flush()
        sys.stderr.flush()
