"""`noircode acp`"""

import os
import stat
lazy import asyncio

from noircode.cli import fail, options
from noircode.cli.commands import new_app
lazy from noircode.acp.agent import serve
lazy from noircode.client.sessions import Choice

app = new_app()


@app.command()
def acp(model: options.Model = None, agent: options.Agent = None, auto: options.Auto = False) -> None:
    """Serve an editor over the Agent Client Protocol."""
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        fail("`noircode acp` talks to an editor through pipes. Add it to your editor as a custom ACP agent.", 2)
    asyncio.run(serve(Choice(model=model, agent=agent, auto=auto)))
