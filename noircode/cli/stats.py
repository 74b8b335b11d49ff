"""`noircode stats`"""

import json
from typing import Annotated, Literal

from typer import Option

from noircode.cli.commands import new_app
from noircode.client.api import Client
from noircode.protocol.summary import cache_hit_rate, token_counts
from noircode.protocol.text import printable

app = new_app()


@app.command()
def stats(
    days: Annotated[int, Option(min=1, max=36_500, help="How far back to look.")] = 30,
    by: Annotated[Literal["day", "model", "project"] | None, Option(help="Show one table, not all three.")] = None,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """Show tokens and cost by day, model and project."""
    groups = {kind: rows for kind, rows in Client().get("/api/stats", {"days": days}).items() if by in (None, kind)}
    if as_json:
        print(json.dumps(groups))
        return
    if not any(groups.values()):
        print(f"No model was used in the last {days} days.")
        return
    width = max(len("Project"), *(len(row["name"]) for rows in groups.values() for row in rows))
    for number, (kind, rows) in enumerate(groups.items()):
        print(
            "\n" * bool(number)
            + f"{kind.title():{width}}  {'Steps':>7}  {'Input':>13}  {'Cached':>6}  {'Output':>11}  Cost"
        )
        for row in rows:
            fresh, output, reasoning, read, written = token_counts(row["tokens"])
            counts = (
                f"{fresh + read + written:13,}  {cache_hit_rate(row['tokens']) or 0:6.0%}  {output + reasoning:11,}"
            )
            known = f"${row['cost']:.2f}"
            cost = known if not row["unpriced"] else f"{known} + unknown" if row["cost"] else "unknown"
            print(printable(f"{row['name']:{width}}  {row['steps']:7,}  {counts}  {cost}"))
