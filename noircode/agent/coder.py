"""The handler of every job in a coding session, and what its turns share."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
lazy import shutil

from noircode.agent.agents import pick_primary
from noircode.agent.assistant import CodingAssistant
from noircode.agent.environments import Environment, Environments, belongs_to_one_client
from noircode.agent.errors import Invalid
from noircode.agent.extensions import Extensions, Setup
from noircode.agent.lineage import ancestors_of, inherited_rules
from noircode.agent.undo import Undo
from noircode.agent.user_shell import run_user_shell
from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.protocol.ids import now_ms
from noircode.protocol.models import parse_model
from noircode.protocol.sessions import Session, TurnOptions
from noircode.providers.registry import Providers
from noircode.runtime.errors import Interrupted, Parked, Reported, TurnFailed
from noircode.runtime.history import load_history
from noircode.runtime.limits import Limits
from noircode.runtime.loop import run_loop
from noircode.runtime.model import ModelError
from noircode.runtime.turn import Turn
from noircode.store.contract import StoreError
from noircode.tools.guard import Guard
from noircode.tools.scope import Delegate
from noircode.tools.shells import Shells

logger = logging.getLogger(__name__)
STALE_MS = 10 * 60_000  # Work cut off for longer than this does not resume by itself.
RECONNECT_MS = 5_000
seen_secrets: dict[str, str] = {}  # the label of each, for the log to mask


class Coder:
    subagents: Delegate  # set once there are sessions to start them in

    def __init__(self, data: Path, password: str) -> None:
        self._data = data
        self.secrets = {"service password": password}  # the server's own, by label
        self.environments = Environments()
        self.providers = Providers()
        self.extensions = Extensions(self.providers)
        self.shells = Shells()
        self.undo = Undo(data / "snapshots")

    async def handle(self, turn: Turn) -> str | None:
        try:
            return await self._handle(turn)
        except (ConfigError, Invalid) as error:
            raise TurnFailed(str(error), "config") from None
        except Reported, ModelError, StoreError:
            raise
        except Exception as error:  # Someone is waiting, and a retry would only meet the same fault.
            logger.exception("A turn of %s failed", turn.conversation)
            message = f"NoirCode hit a fault ({type(error).__name__}: {error}). See `noircode service logs`."
            raise TurnFailed(message, "internal") from None

    async def _handle(self, turn: Turn) -> str | None:
        location = Path(turn.session["location"]["directory"])
        if not location.is_dir():
            advice = "Restore it, or move the session with `noircode session export` and `import`."
            raise TurnFailed(f"The session's folder {location} is gone. {advice}")
        ancestors = await ancestors_of(turn.store, turn.session)
        environment = self._environment(turn, ancestors[0] if ancestors else turn.session)
        setup = await self.extensions.setup(location)
        await self._select(turn, setup, environment)
        if belongs_to_one_client(turn.item):  # It waits for no person, and a subagent's time is its own.
            turn.count_time_since(turn.session["time"]["busy"])
        turn.set_limits(_limits(turn.limits, setup.settings.config, turn.item.get("options", {})))
        assistant = CodingAssistant(self, turn, ancestors, environment, setup)
        try:
            await assistant.refresh()
            return await self._work(turn, assistant)
        finally:
            await assistant.recording.close()

    async def _work(self, turn: Turn, assistant: CodingAssistant) -> str | None:
        if turn.item["type"] == "shell":
            await run_user_shell(turn, assistant.deps)
            return None
        await load_history(turn)
        if turn.item["type"] == "compaction":
            await assistant.compactor(await assistant.model()).on_request(turn.item["payload"].get("focus", ""))
            return None
        return await run_loop(turn, assistant)

    async def _select(self, turn: Turn, setup: Setup, environment: Environment) -> None:
        """A prompt that waited behind another turn switches agent and model only now."""
        options = turn.item.get("options", {})
        if "selected" in turn.progress or not options.keys() & {"agent", "model"}:
            return
        agent = pick_primary(setup.agents, options["agent"]) if "agent" in options else None
        if model := options.get("model") or (parse_model(agent.model) if agent and agent.model else None):
            await self.providers.model(model, setup.settings.config, environment)
            turn.emit("session.model.selected", model=model)
        if agent:
            turn.emit("session.agent.selected", agent=agent.name, previous=turn.session["agent"])
        turn.progress["selected"] = True

    def _environment(self, turn: Turn, root: Session) -> Environment:
        """After a restart, a turn that had its client's environment waits for it."""
        environment = self.environments.of(turn.item, root["id"])
        if environment is not None:
            if turn.progress.pop("paused", None) or turn.job.attempts > 1:
                turn.emit("session.metadata.updated", metadata={"paused": None})
            return environment
        if "paused" not in turn.progress:
            turn.progress["paused"] = now_ms()
            notice = "The server restarted. Open this session in a terminal to go on."
            turn.emit("session.metadata.updated", metadata={"paused": notice})
        left = turn.progress["paused"] + (RECONNECT_MS if belongs_to_one_client(turn.item) else STALE_MS) - now_ms()
        if left > 0:
            raise Parked(left)
        raise Interrupted("inactivity")

    def outputs(self, session_id: str) -> Path:
        return self._data / "outputs" / session_id

    async def guard(
        self, lineage: Sequence[Session], setup: Setup, environment: Environment, options: TurnOptions
    ) -> Guard:
        """For the last session of a lineage, which inherits the limits of those before it."""
        session, config = lineage[-1], setup.settings.config
        agents = [setup.agents.get(member["agent"]) for member in lineage]
        search_key = config.web.api_key_env or "BRAVE_API_KEY"
        secrets = {**self.providers.secrets(config, environment), search_key: environment.get(search_key, "")}
        secrets |= self.secrets
        seen_secrets.update((secret, label) for label, secret in secrets.items())
        return Guard(
            location=Path(session["location"]["directory"]),
            project=Path(session["project"]),
            outputs=self.outputs(session["id"]),
            settings=setup.settings,
            client_environment=environment,
            options=options,
            agent_rules=inherited_rules([agent.permissions if agent else () for agent in agents]),
            session_rules=[rule for member in reversed(lineage) for rule in member["permissions"]],
            read_only=any(agent and agent.read_only for agent in agents),
            sandboxed=await self.shells.sandboxed(config),
            secrets=secrets,
        )

    async def forget(self, session_id: str) -> None:
        await self.shells.forget(session_id)
        await self.undo.forget(session_id)
        await asyncio.to_thread(shutil.rmtree, self.outputs(session_id), ignore_errors=True)

    async def close(self) -> None:
        for part in (self.shells, self.extensions, self.undo, self.providers):
            await part.close()


def _limits(defaults: Limits, config: Config, options: TurnOptions) -> Limits:
    chosen = {name: value for name in vars(defaults) if (value := getattr(config.limits, name, None)) is not None}
    if "maxSteps" in options:
        chosen["max_steps"] = options["maxSteps"]
    if "timeoutMs" in options:
        chosen["run_timeout_ms"] = options["timeoutMs"]
    return replace(defaults, **chosen)
