"""`noircode worker`"""

import os
import sys
from collections.abc import Awaitable, Callable, Coroutine
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any
lazy import asyncio
lazy import logging
lazy import signal
lazy from traceback import extract_tb

from typer import Argument, Option
from typer.core import TyperGroup

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.protocol.text import printable
lazy from noircode.config.section import ConfigError
lazy from noircode.runtime import Agent
lazy from noircode.server.database import choose_database, startup_config
lazy from noircode.store import StoreError, postgres_migrations

if TYPE_CHECKING:
    from noircode.store import RuntimeStore


class _RunByDefault(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        return super().resolve_command(ctx, args if args[0] in self.commands else ["run", *args])


app = new_app()
Target = Annotated[str, Argument(metavar="MODULE:AGENT", help="Where the Agent is, such as app:agent.")]
Whose = Annotated[str | None, Option("--agent", metavar="MODULE:AGENT", help="By default, NoirCode's own channels.")]


@app.callback(cls=_RunByDefault, no_args_is_help=True)
def worker() -> None:
    """Run an agent built on noircode.runtime: `noircode worker MODULE:AGENT`."""


def _load(target: str) -> Agent:
    module, _, name = target.removesuffix(".fetch").partition(":")  # as it is given to uvicorn
    if not (module and name):
        fail(f"Name the agent as MODULE:AGENT, such as app:agent, not {target!r}.", 2)
    sys.path.insert(0, os.getcwd())
    try:
        agent = getattr(import_module(module.removesuffix(".py").replace("/", ".")), name)
    except Exception as error:
        fail(f"Cannot load {target}: {type(error).__name__}: {error}{_place(error)}", 2)
    if not isinstance(agent, Agent):
        fail(f"{target} is a {type(agent).__name__}, not an Agent.", 2)
    return agent


def _place(error: Exception) -> str:
    """The last line of the application's own code on the way to the error."""
    here = os.path.join(os.getcwd(), "")
    for frame in reversed(extract_tb(error.__traceback__)):
        if frame.filename.startswith(here) and "site-packages" not in frame.filename and frame.filename != __file__:
            return f" ({frame.filename.removeprefix(here)}, line {frame.lineno})"
    return ""


def _run(work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    try:
        asyncio.run(work())
    except (StoreError, ConfigError) as error:
        fail(str(error))


def _with_store(target: str | None, work: Callable[[RuntimeStore, str], Awaitable[None]]) -> None:
    """`work` gets the store and the queue."""
    agent = _load(target) if target else None

    async def using() -> None:
        store, queue = (agent.store, agent.name) if agent else choose_database(startup_config())[:2]
        try:
            await work(store, queue)
        finally:
            await (agent or store).close()

    _run(using)


@app.command()
def run(target: Target) -> None:
    """Run turns and deliver replies until stopped. Start as many as you like."""
    agent = _load(target)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")

    async def work() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with agent:
            print(f"Working for {agent.name}.", file=sys.stderr, flush=True)
            await stop.wait()

    _run(work)


@app.command()
def dead(agent: Whose = None, limit: Annotated[int, Option(min=1, max=10**9, help="Of each kind.")] = 100) -> None:
    """List the turns and replies that were given up on, latest first: job, kind, conversation, run and error."""

    async def show(store: RuntimeStore, queue: str) -> None:
        turns = await store.dead_jobs("inbound", queue, limit) if agent else []  # A session's turn is prompted again.
        replies = await store.dead_jobs("outbound", queue, limit)
        jobs = [("turn", job) for job in turns] + [("reply", job) for job in replies]
        for kind, job in jobs:
            error = " ".join((job.error or "").split())
            print(printable("\t".join((job.id, kind, job.conversation, job.execution_id, error))))
        if not jobs:
            print("No job is dead.", file=sys.stderr)

    _with_store(agent, show)


@app.command()
def retry(ids: Annotated[list[str], Argument(metavar="JOB...")], agent: Whose = None) -> None:
    """Queue dead jobs again, in the order given."""

    async def revive(store: RuntimeStore, queue: str) -> None:
        for id in map(printable, ids):
            if not (await store.revive_job("outbound", id) or (agent and await store.revive_job("inbound", id))):
                missing.append(id)

    missing: list[str] = []
    _with_store(agent, revive)
    if missing:
        fail(f"Not a dead job: {', '.join(missing)}. `noircode worker dead` lists them.")


@app.command()
def migrations(
    schema: Annotated[str, Option(help="The schema that holds the tables.")] = "noir",
    after: Annotated[int, Option(min=0, help="The last version that you have applied.")] = 0,
) -> None:
    """Print the SQL that sets up or upgrades a PostgreSQL database."""
    try:
        print(postgres_migrations(schema, after), end="")
    except ValueError as error:
        fail(str(error), 2)
