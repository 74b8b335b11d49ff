"""`noircode trust`"""

from pathlib import Path
from textwrap import indent
from typing import Annotated

from typer import Abort, Argument, Option, confirm

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.client.api import Client
from noircode.protocol.messages import Json
from noircode.protocol.text import printable

app = new_app()


@app.command()
def trust(
    directory: Annotated[Path, Argument(exists=True, file_okay=False, resolve_path=True, metavar="[DIR]")] = Path(),
    show: Annotated[bool, Option("--show", help="Only list what needs trust.")] = False,
    revoke: Annotated[bool, Option("--revoke", help="Take trust back.")] = False,
    yes: Annotated[bool, Option("-y", "--yes", help="Accept without being asked, as a script must.")] = False,
) -> None:
    """Review a project's plugins, MCP servers, providers and rules, and let them take effect."""
    client = Client(directory)
    if revoke:
        client.call("DELETE", "/api/trust", query=client.location)
        print("This project is no longer trusted.")
        return
    review = client.get("/api/trust", client.location)
    if not review["items"]:
        print(printable(f"Nothing in {review['project']} needs trust."))
        return
    print(printable(_listing(review)))
    if show or review["trusted"]:
        print("All of this is trusted." if review["trusted"] else "This is not trusted.")
        return
    if not (yes or _accepted()):
        fail("Not trusted. NoirCode works without them.")
    client.call("POST", "/api/trust", {"fingerprint": review["fingerprint"]}, client.location)
    print("Trusted, until any of this changes.")


def _accepted() -> bool:
    try:
        return confirm("These can run code as you and use your keys. Trust them?")
    except Abort:
        print()
        fail("Not trusted, since no answer came. To accept without being asked, run `noircode trust --yes`.")


def _listing(review: Json) -> str:
    lines, file = [], None
    some_accepted = any(item["accepted"] for item in review["items"])
    for item in review["items"]:
        if item["file"] != file:
            lines.append(file := item["file"])
        changed = " (new or changed)" if some_accepted and not item["accepted"] else ""
        lines += [f"  {item['key']}{changed}", indent(item["detail"], "    ")]
    return "\n".join([*lines, ""])
