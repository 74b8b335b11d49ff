"""Context, cost and the cap on it."""

import re
from functools import partial

from noircode.client.errors import ClientError
from noircode.client.figures import counted, dollars, session_cost
from noircode.tui.commands import command
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
lazy from noircode.tui.render.usage import context_lines, stats_lines


@command("context", "Show what fills the context window", aliases=("usage", "cost"))
async def context(ui: Interface, _: str) -> None:
    await ui.page("Context", partial(context_lines, await ui.conversation.call("GET", "usage")))


@command("budget", "Cap what this session may spend; 0 lifts the cap", argument="[DOLLARS]")
async def budget(ui: Interface, typed: str | None) -> None:
    if not (typed := typed or await ui.ask("Budget", about=await _spending(ui))):
        return
    if not (amount := re.fullmatch(r"\$? ?([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) ?\$?", typed)):
        raise ClientError(f"{typed!r} is not an amount. Write dollars, as in /budget 2.50, or 0 for no cap.")
    await ui.conversation.begin()
    await ui.conversation.call("PATCH", body={"budget": (cap := float(amount[1]))})
    spent = session_cost(ui.conversation.session)
    ui.notify(f"This session stops at {dollars(cap)}. Spent so far: {spent}." if cap else "This session has no cap.")


@command("stats", "Show tokens and cost by day, model and project", argument="[DAYS]")
async def stats(ui: Interface, typed: str) -> None:
    if not re.fullmatch("([1-9][0-9]{0,3})?", typed):
        raise ClientError("Write a number of days from 1 to 9999, as in /stats 7.")
    groups = await ui.api("GET", "/api/stats", query={"days": (days := int(typed or 30))})
    await ui.page(f"The last {counted(days, 'day')}", partial(stats_lines, groups, bars=isinstance(ui, Desk)))


async def _spending(ui: Interface) -> str:
    how = "Give the cap in dollars, or 0 for none."
    if not ui.conversation.id:
        return how
    usage = await ui.conversation.call("GET", "usage")
    return (
        f"Spent so far: {session_cost(usage)}. Cap: {dollars(usage['budget']) if usage['budget'] else 'none'}.\n{how}"
    )
