"""Answer the agent's questions."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from noircode.client.errors import ClientError
from noircode.tui.commands import command, on
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.render.lines import quoting
from noircode.tui.widgets.cards import Card
lazy from noircode.tui.widgets.form import Entry, FormDialog, ask_in_lines

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Form
    from noircode.tui.widgets.form import Answer

# The form last opened, with what has been filled in.
_begun: WeakKeyDictionary[Interface, tuple[str, list[Entry], FormDialog]] = WeakKeyDictionary()


def question_card(ui: Interface) -> Card | None:
    if not (form := _waiting(ui)):
        return None
    first, *others = form["fields"]
    rest = " · ".join(option["label"] for option in first.get("options", []))
    rest = f"and {len(others)} more" if others else rest
    return Card(_title(ui, form), [quoting(first["title"], "bright"), quoting(rest, "faint")], "answer", "reply")


@command("reply", "Answer the agent's question")
async def reply(ui: Interface, _: str) -> None:
    form = _required(ui)
    if answers := await (_fill_in(ui, form) if isinstance(ui, Desk) else _ask_each(ui, form)):
        answer = dict(zip((field["key"] for field in form["fields"]), answers, strict=True))
        await ui.conversation.call("POST", "form", form["id"], "reply", body={"answer": answer})


@command("decline", "Leave the agent's question unanswered", in_full=True)
async def decline(ui: Interface, _: str) -> None:
    await ui.conversation.call("DELETE", "form", _required(ui)["id"])


@on("opened", "form.created", "form.replied", "form.cancelled")
def changed(ui: Interface, _: Json) -> None:
    if (begun := _begun.get(ui)) and begun[0] not in ui.conversation.transcript.forms:
        _begun.pop(ui)[2].close()
    if not isinstance(ui, Desk) and (form := _waiting(ui)):
        ui.refresh()
        questions = " ".join(field["title"] for field in form["fields"])
        ui.notify(f"{_title(ui, form)}: {questions}\nType /reply to answer, or /decline.")


def _waiting(ui: Interface) -> Form | None:
    return next(iter(ui.conversation.transcript.forms.values()), None)


def _required(ui: Interface) -> Form:
    if not (form := _waiting(ui)):
        raise ClientError("No question is waiting.")
    return form


def _title(ui: Interface, form: Form) -> str:
    return form["title"] + " from a subagent" * (form["sessionID"] != ui.conversation.id)


async def _fill_in(ui: Desk, form: Form) -> list[Answer]:
    begun = _begun.get(ui)
    entries = begun[1] if begun and begun[0] == form["id"] else list(map(Entry, form["fields"]))
    _begun[ui] = form["id"], entries, (dialog := FormDialog(_title(ui, form), entries))
    if (sent := await ui.show(dialog)) is False:
        await ui.conversation.call("DELETE", "form", form["id"])
    return [entry.answer for entry in entries] if sent else []


async def _ask_each(ui: Interface, form: Form) -> list[Answer]:
    answers = []
    for field in form["fields"]:
        if (answer := await ask_in_lines(ui, field)) is None:
            return []
        answers.append(answer)
    return answers
