"""What fills the window, and what has been spent."""

from itertools import accumulate, cycle, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noircode.client.figures import dollars, session_cost, tokens
from noircode.client.place import short_path
from noircode.protocol.summary import cache_hit_rate, token_counts
from noircode.tui.render.lines import BLANK, Line, Span, prose, row

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

_COLOURS = ("type", "keyword", "string", "function", "accent", "bad")
_LABEL = 24
_COLUMNS = "{:>7}{:>8}{:>8}{:>8}  {:>{cost}}"


def context_lines(usage: Any, width: int) -> list[Line]:
    used, limit = usage["used"], max(usage["limit"], usage["used"], 1)
    parts = list(zip(sorted(usage["parts"], key=lambda part: -part["tokens"]), cycle(_COLOURS)))
    total = [(tokens(used), "bright bold"), (f" of {tokens(usage['limit'])} tokens ({used / limit:.0%})", "muted")]
    lines = [row(total, width, [(f"compacts at {tokens(usage['compactAt'])}", "faint")])]
    lines += [_bar([(part["tokens"], role) for part, role in parts], usage["compactAt"], limit, width), BLANK]
    for part, role in parts:
        share = part["tokens"] / max(used, 1)
        figures = f"{part['label']:{_LABEL}}{tokens(part['tokens']):>6}"
        spans = [("■ ", role), (figures, ""), (f"{share:6.0%}  ", "faint")]
        lines.append(row([*spans, ("━" * round(share * max(width - _LABEL - 16, 0)), role)], width))
    fresh, output, reasoning, read, written = token_counts(usage["tokens"])
    rate, cap = usage["cacheHitRate"], usage["budget"]
    facts = {
        "Cache hit rate": "nothing sent yet" if rate is None else f"{rate:.0%}",
        "Tokens so far": f"{tokens(fresh + read + written)} in, {tokens(output + reasoning)} out",
        "Cost": _cost(usage) + (f" of a {dollars(cap)} cap" if cap else ""),
    }
    return [*lines, BLANK, *(row([(f"  {name:{_LABEL}}", "muted"), (fact, "")], width) for name, fact in facts.items())]


def _bar(parts: list[tuple[int, str]], compact_at: int, limit: int, width: int) -> Line:
    """Each part gets a cell at least. After them comes the free room, and then what compaction holds back."""
    sizes = [max(round(size * width / limit), 1) for size, _ in parts]
    edges = [min(edge, width) for edge in accumulate(sizes, initial=0)]
    spans = [("█" * (end - start), role) for (start, end), (_, role) in zip(pairwise(edges), parts, strict=True)]
    free = max(min(compact_at * width // limit, width) - edges[-1], 0)
    return row([*spans, ("▒" * free, "edge"), ("░" * (width - edges[-1] - free), "edge")], width)


def stats_lines(groups: dict[str, list[Json]], width: int, bars: bool) -> list[Line]:
    """The latest day first. A bar is a row's share of the tokens, where there is room for one."""
    if not any(groups.values()):
        return prose("No model was used in that time.", width, "muted")
    everything: list[Any] = [total for totals in groups.values() for total in totals]
    cost = max(len(_cost(total)) for total in everything)
    names = {kind: [_name(kind, total) for total in totals] for kind, totals in groups.items()}
    column = min(max(len(name) for group in names.values() for name in group) + 2, width // 3)
    lines: list[Line] = []
    for kind, totals in groups.items():
        heading = _COLUMNS.format("Steps", "In", "Cached", "Out", "Cost", cost=cost)
        lines += [BLANK, row([(kind.title(), "bright bold")], width, [(heading, "faint")])]
        room, most = (width - len(heading) - column - 2) * bars, max(*map(_size, totals), 1)
        rows = [
            row(
                [
                    (f"{name} ".ljust(column), ""),
                    ("━" * (room * _size(total) // most) * (len(name) < column), "accent"),
                ],
                width,
                _figures(total, cost),
            )
            for name, total in zip(names[kind], totals, strict=True)
        ]
        lines += reversed(rows) if kind == "day" else rows
    return lines[1:]


def _cost(total: Any) -> str:
    """Under a heading that says so."""
    return session_cost(total).removeprefix("cost ")


def _name(kind: str, total: Json) -> str:
    return short_path(Path(total["name"])) if kind == "project" else str(total["name"])


def _size(total: Json) -> int:
    return sum(token_counts(total["tokens"]))


def _figures(total: Any, cost: int) -> list[Span]:
    fresh, output, reasoning, read, written = token_counts(total["tokens"])
    counts = tokens(fresh + read + written), f"{cache_hit_rate(total['tokens']) or 0:.0%}", tokens(output + reasoning)
    return [(_COLUMNS.format(f"{total['steps']:,}", *counts, _cost(total), cost=cost), "muted")]
