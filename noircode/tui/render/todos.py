"""The agent's todo list."""

from typing import TYPE_CHECKING

from noircode.tui.render.lines import Line, Span, wrap

if TYPE_CHECKING:
    from noircode.protocol.sessions import Todo

_LOOKS = {
    "completed": (("✓ ", "good"), "faint"),
    "in_progress": (("→ ", "accent"), "bright"),
    "pending": (("□ ", "faint"), "muted"),
}


def todo_spans(todo: Todo) -> list[Span]:
    mark, role = _LOOKS[todo["status"]]
    return [mark, (todo["content"], role)]


def todo_lines(todos: list[Todo], width: int) -> list[Line]:
    return [line for mark, text in map(todo_spans, todos) for line in wrap([text], width, [mark])]
