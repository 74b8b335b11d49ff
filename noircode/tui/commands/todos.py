"""The agent's todo list, kept in view."""

from functools import partial
from typing import TYPE_CHECKING

from noircode.client.errors import ClientError
from noircode.protocol.transcript import calls_of
from noircode.tui.commands import command, on, panel
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.render.lines import Line, row
lazy from noircode.tui.render.todos import todo_lines, todo_spans

if TYPE_CHECKING:
    from noircode.protocol.messages import Json, Message
    from noircode.protocol.sessions import Todo

SHOWN = 4
TURNS_KEPT, LOOKED_BACK = 3, 200


@command("todos", "Show the agent's todo list")
async def show_todos(ui: Interface, _: str) -> None:
    if not (todos := _todos(ui)):
        raise ClientError("The agent has no todo list.")
    await ui.page(f"Todos: {_progress(todos)}", partial(todo_lines, todos))


@on("session.metadata.updated")
async def updated(ui: Interface, data: Json) -> None:
    """The plain interface has no panel."""
    if not isinstance(ui, Desk) and data["sessionID"] == ui.conversation.id and data["metadata"].get("todos"):
        await show_todos(ui, "")


@panel
def current(ui: Interface, width: int) -> list[Line]:
    """Those around the one in hand; only that one between turns, or when the user is being asked."""
    todos, transcript = _todos(ui), ui.conversation.transcript
    left = [number for number, todo in enumerate(todos) if todo["status"] != "completed"]
    if not left or "revert" in transcript.session or _abandoned(transcript.messages):
        return []
    now = next((number for number in left if todos[number]["status"] == "in_progress"), left[0])
    shown = [todos[now]]
    if ui.conversation.running and not (transcript.permissions or transcript.forms):
        shown = todos[max(min(now - 1, len(todos) - SHOWN), 0) :][:SHOWN]
    progress = [(_progress(todos), "faint")]
    return [row(todo_spans(todo), width, () if number else progress) for number, todo in enumerate(shown)]


def _abandoned(messages: list[Message]) -> bool:
    """Whether whole turns have passed since the list was last touched."""
    turns = 0
    for message in reversed(messages[-LOOKED_BACK:]):
        if message["type"] == "assistant" and any(call["name"] == "todo" for call in calls_of(message)):
            return False
        if (turns := turns + (message["type"] == "idle")) > TURNS_KEPT:
            return True
    return False


def _todos(ui: Interface) -> list[Todo]:
    todos: list[Todo] = ui.conversation.session["metadata"].get("todos", [])
    return todos


def _progress(todos: list[Todo]) -> str:
    return f"{sum(todo['status'] == 'completed' for todo in todos)} of {len(todos)} done"
