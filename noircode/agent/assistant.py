"""The coding agent's part in the model loop."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noircode.agent.agents import AgentDefinition, pick_agent
from noircode.agent.budget import check_budget
from noircode.agent.compaction import Compactor
from noircode.agent.environments import Environment
from noircode.agent.extensions import Setup, Toolbox, carry_out_commands, extension_sections
from noircode.agent.instructions import instruction_sections
from noircode.agent.lineage import ancestors_of
from noircode.agent.repeats import check_repeats
from noircode.agent.window import Window
from noircode.protocol.sessions import InboxItem, Session, TurnOptions
from noircode.runtime.assistant import Assistant, Step
from noircode.runtime.history import in_context
from noircode.runtime.instructions import state_instructions
from noircode.runtime.model import Model, ModelError
from noircode.runtime.tool import Tool, ToolResult
from noircode.runtime.turn import Turn
from noircode.tools.builtin import FILE_WRITERS
from noircode.tools.scope import Context, Scope

if TYPE_CHECKING:
    from noircode.agent.coder import Coder


class CodingAssistant(Assistant[Scope]):
    tools: Toolbox

    def __init__(
        self, coder: Coder, turn: Turn, ancestors: list[Session], environment: Environment, setup: Setup
    ) -> None:
        self._coder, self._turn, self._ancestors, self._environment = coder, turn, ancestors, environment
        self._location = Path(turn.session["location"]["directory"])
        self._setup = setup
        root = ancestors[0] if ancestors else turn.session
        self.recording = coder.undo.recording(root["id"], Path(root["project"]), self._location)
        self._basis: object = None  # what `deps` and `tools` were made from
        self._window: Window | None = None
        self._result_bytes = turn.limits.tool_result_bytes

    @property
    def _agent(self) -> AgentDefinition:
        return pick_agent(self._setup.agents, self._turn.session["agent"])

    @property
    def _options(self) -> TurnOptions:
        options: TurnOptions = self._turn.progress.get("options", self._turn.item.get("options", {}))
        return options

    async def refresh(self) -> None:
        """Follow changes of agent, rules and settings, which can come at any step."""
        coder, session = self._coder, self._turn.session
        self._setup = setup = await coder.extensions.setup(self._location, mid_turn=True)
        self._ancestors = await ancestors_of(self._turn.store, session)
        lineage = [*self._ancestors, session]
        basis = (setup, self._options, [(member["agent"], member["permissions"]) for member in lineage])
        if basis == self._basis:
            return
        self._basis = basis
        self.deps = Scope(
            session_id=session["id"],
            location=self._location,
            project=Path(session["project"]),
            environment=self._environment,
            config=setup.settings.config,
            options=self._options,
            outputs=coder.outputs(session["id"]),
            guard=await coder.guard(lineage, setup, self._environment, self._options),
            recorder=self.recording,
            shells=coder.shells,
            subagents=coder.subagents,
        )
        self.tools = coder.extensions.toolbox(setup, self._turn, self.deps, self._agent)

    async def model(self) -> Model:
        providers, config = self._coder.providers, self.deps.config
        if "model" not in self._turn.session:
            self._turn.emit("session.model.selected", model=await providers.default(config, self._environment))
        return await providers.model(self._turn.session["model"], config, self._environment)

    def compactor(self, model: Model) -> Compactor:
        return Compactor(self._turn, model, [tool.spec for tool in self.tools.values()], self.deps.config.compaction)

    async def prepare(self) -> Step:
        turn = self._turn
        await self.refresh()
        check_repeats(turn)
        self._check_budget()
        model = await self.model()
        await carry_out_commands(turn, self, self._setup.skills)
        await self.tools.pin(turn)
        self._state_instructions()
        compactor = self.compactor(model)
        if await compactor.when_full():
            self._state_instructions()
        self.recording.prepare()
        context = in_context(turn.messages)
        self._window = window = compactor.window
        return Step(model, context, self._agent.name, window.room_for_reply(window.used(context)))

    def _check_budget(self) -> None:
        turn = self._turn
        last = turn.messages[-1]
        unpriced = last["type"] == "assistant" and last.get("cost", 0) is None
        check_budget([*self._ancestors, turn.session], self.deps.config, self._options, unpriced)

    def _state_instructions(self) -> None:
        turn = self._turn
        added = extension_sections(self._setup, turn, self.tools)
        state_instructions(turn, instruction_sections(turn, self.deps, self._agent) | added)

    async def shrink(self, error: ModelError) -> bool:
        await self.compactor(await self.model()).after_overflow()
        return True

    async def before_calls(self, count: int) -> None:
        await self._turn.journal.catch_up()  # to learn of a switch to `plan` while the model was writing
        await self.refresh()
        # The results of one step must fit together, since compaction leaves them for the model to see.
        turn, window = self._turn, self._window or self.compactor(await self.model()).window
        most = min(self._result_bytes, window.bytes_for_results(in_context(turn.messages), count))
        if most != turn.limits.tool_result_bytes:
            turn.set_limits(replace(turn.limits, tool_result_bytes=most))

    async def invoke(self, tool: Tool[Any, Scope], input: Any, context: Context) -> ToolResult:
        self._turn.journal.commit_meanwhile()  # The disk works while undo gets ready.
        async with self._recorded(tool, context):
            return await super().invoke(tool, input, context)

    def _recorded(self, tool: Tool[Any, Scope], context: Context) -> AbstractAsyncContextManager[None]:
        prompt_id = self._turn.item["payload"].get("metadata", {}).get("rootPrompt") if self._ancestors else None
        key = (prompt_id or self._turn.prompt_id, context.call_id)
        if tool.name in FILE_WRITERS:
            return self.recording.edit(*key)
        return self.recording.command(*key) if tool.retry == "never" else nullcontext()

    def redact(self, value: Any, context: Context) -> Any:
        if isinstance(value, Mapping):
            return {key: self.redact(item, context) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item, context) for item in value]
        return context.deps.guard.mask(value, context) if isinstance(value, str) else value

    def heed(self, item: InboxItem) -> bool:
        """A prompt that joins a turn does not gain what another client allowed for its own."""
        mine, theirs = self._options, item.get("options", {})
        if theirs.keys() - {"auto", "allow"}:
            return False
        self._turn.progress["options"] = {
            **mine,
            "auto": mine.get("auto", False) and theirs.get("auto", False),
            "allow": [rule for rule in mine.get("allow", []) if rule in theirs.get("allow", [])],
        }
        return True
