"""The flags that every front end shares."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from noircode.client.errors import ClientError
lazy from noircode.client.api import Client
lazy from noircode.config.service import running_service


def _offering(route: str, name: Callable[[Any], str | None], **query: object) -> Callable[[str], list[str]]:
    """For the shell's completion, which starts no server."""

    def offer(incomplete: str) -> list[str]:
        with suppress(ClientError):
            if service := running_service():
                client = Client(Path.cwd(), service)
                names = map(name, client.get(route, {**client.location, "directory": Path.cwd(), **query}))
                return [found for found in names if found and found.startswith(incomplete)]
        return []

    return offer


session_ids = _offering("/api/session", lambda session: session["id"], parentID="null")
provider_ids = _offering("/api/provider", lambda provider: None if provider["local"] else provider["id"])
_models = _offering("/api/model", lambda model: f"{model['providerID']}/{model['id']}")
_agents = _offering("/api/agent", lambda agent: agent["id"] if agent["mode"] != "subagent" else None)

Resume = Annotated[bool, Option("-c", "--continue", help="Go on with this folder's latest session.")]
SessionId = Annotated[
    str | None, Option("-s", "--session", metavar="ID", help="Go on with this session.", autocompletion=session_ids)
]
Model = Annotated[
    str | None, Option("-m", "--model", metavar="PROVIDER/MODEL", help="The model to use.", autocompletion=_models)
]
Agent = Annotated[
    str | None, Option("--agent", metavar="NAME", help="build, plan or one of your own.", autocompletion=_agents)
]
Auto = Annotated[bool, Option("--auto", help="Allow what would ask. Denials and the sandbox still hold.")]
