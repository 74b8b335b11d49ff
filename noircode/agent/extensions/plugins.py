"""What a plugin declares. Authors import it from `noircode.plugin`."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from noircode.agent.agents import AgentDefinition
from noircode.agent.extensions.commands import Command
from noircode.agent.extensions.markdown_files import plain_name
from noircode.config.schema import ACTIONS, PolicySetting, RuleSetting
from noircode.protocol.events import DurableType, Event, PassingType
from noircode.protocol.sessions import Session
from noircode.providers.registry import Factory
from noircode.runtime.tool import Tool, tool
from noircode.tools.builtin import BUILT_IN_TOOLS
from noircode.tools.scope import Context, Scope

Listener = Callable[[Event], Awaitable[None]]


@dataclass(eq=False)
class Plugin:
    """A plugin's module makes one of these, named `plugin`, and declares its parts on it."""

    tools: dict[str, Tool[Any, Scope]] = field(default_factory=dict, init=False)
    commands: dict[str, Command] = field(default_factory=dict, init=False)
    agents: dict[str, AgentDefinition] = field(default_factory=dict, init=False)
    providers: dict[str, Factory] = field(default_factory=dict, init=False)
    prompts: dict[str, str | Callable[[Session], str]] = field(default_factory=dict, init=False)
    policies: list[PolicySetting] = field(default_factory=list, init=False)
    defaults: list[RuleSetting] = field(default_factory=list, init=False)  # below all of the user's rules
    listeners: dict[str, list[Listener]] = field(default_factory=dict, init=False)

    def tool[Function: Callable[[Any, Context], Awaitable[Any]]](
        self,
        function: None = None,
        /,
        *,
        read_only: bool = False,
        ask: bool = True,
        check: Callable[[Any, Context], Awaitable[None]] | None = None,
    ) -> Callable[[Function], Function]:
        """Offer `async def name(input: Model, context: Context)` to the model, described by its docstring.

        Rules know it by its name. `read_only` lets the plan agent use it, and `ask=False` allows it where
        no rule says otherwise. `check` may refuse or ask about a call, and must have no effects.
        """
        if function is not None:
            raise TypeError("write `@plugin.tool()`, with the brackets")
        if check:
            _asynchronous(check)

        def add(function: Function) -> Function:
            made: Tool[Any, Scope] = tool()(_asynchronous(function))
            if made.name in (*ACTIONS, *(other.name for other in BUILT_IN_TOOLS), "find_tools", "call_tool"):
                raise ValueError(f"{made.name} is the name of a built-in tool")
            if made.spec.parameters.get("type") != "object":
                raise TypeError(f"the input of the tool {made.name} must be a pydantic model")

            async def permit(input: Any, context: Context) -> None:
                shown = {"input": input.model_dump(mode="json")} if hasattr(input, "model_dump") else None
                context.deps.guard.permit(context, made.name, "*", shown, mutates=not read_only)
                if check:
                    await check(input, context)

            self.tools[made.name] = replace(made, check=permit)
            if not ask:
                self.defaults.append(RuleSetting(action=made.name, resource="*", effect="allow"))
            return function

        return add

    def command(self, name: str, description: str, template: str, *, hint: str = "", agent: str = "") -> None:
        """Add `/name`. The template is written as in a Markdown command."""
        name = plain_name(name.removeprefix("/"))
        self.commands[name] = Command(name, description, template, hint, agent)

    def agent(self, agent: AgentDefinition) -> None:
        self.agents[agent.name] = agent

    def provider(self, name: str, factory: Factory) -> None:
        """Serve the models `name/…`. `factory` is called once for each that is used."""
        self.providers[name] = factory

    def prompt(self, name: str, text: str | Callable[[Session], str]) -> None:
        """Add to the instructions. A function is called before every model step, so it must be quick."""
        self.prompts[name] = text

    def policy(self, action: str, resource: str = "*") -> None:
        """Deny these calls, whatever any rule says."""
        self.policies.append(PolicySetting(action=action, resource=resource))

    def on(self, *types: DurableType | PassingType) -> Callable[[Listener], Listener]:
        """Call `async def listener(event)` after each of these events, in order. No turn waits for it."""
        if not types or callable(types[0]):
            raise TypeError('name the events, as in `@plugin.on("session.created")`')
        if unknown := set(types) - {*get_args(DurableType), *get_args(PassingType)}:
            raise ValueError(f"there is no event {unknown.pop()!r}")

        def add(listener: Listener) -> Listener:
            for type in types:
                self.listeners.setdefault(type, []).append(_asynchronous(listener))
            return listener

        return add


def _asynchronous(function: Any) -> Any:
    if not inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} must be an `async def`")
    return function
