"""`noircode acp`"""

import os
import stat

from noircode.cli import fail, options
from noircode.cli.commands import new_app

app = new_app()


@app.command()
def acp(model: options.Model = None, agent: options.Agent = None, auto: options.Auto = False) -> None:
    """Serve an editor over the Agent Client Protocol."""
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        fail("`noircode acp` talks to an editor through pipes. Add it to your editor as a custom ACP agent.", 2)
    import asyncio

    from noircode.acp.agent import serve
    from noircode.client.sessions import Choice

    asyncio.run(serve(Choice(model=model, agent=agent, auto=auto)))
