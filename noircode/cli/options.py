"""The flags that every front end shares."""

from typing import Annotated

from typer import Option

Resume = Annotated[bool, Option("-c", "--continue", help="Go on with this folder's latest session.")]
SessionId = Annotated[str | None, Option("-s", "--session", metavar="ID", help="Go on with this session.")]
Model = Annotated[str | None, Option("-m", "--model", metavar="PROVIDER/MODEL", help="The model to use.")]
Agent = Annotated[str | None, Option("--agent", metavar="NAME", help="build, plan or one of your own.")]
Auto = Annotated[bool, Option("--auto", help="Allow what would ask. Denials and the sandbox still hold.")]
